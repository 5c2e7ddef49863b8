"""A real nginx, as one process that writes only to its own folder."""

import grp
import os
import pwd
import socket
from contextlib import contextmanager

from harness.processes import TOOLS, Process, wait_for


@contextmanager
def nginx(folder, port, site):
    """`site` is what goes in the `http` block. It listens on `port`."""
    config = folder / "nginx.conf"
    buffers = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    config.write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr crit;
        user {pwd.getpwuid(os.geteuid()).pw_name} {grp.getgrgid(os.getegid()).gr_name};
        events {{}}
        http {{
            access_log off;
            {"".join(f"{name}_temp_path {name};" for name in buffers)}
            {site}
        }}""")
    flags = ["-e", "stderr", "-p", folder, "-c", config]
    with Process([TOOLS / "servers/nginx/nginx", *flags]) as server:

        def is_listening():
            assert server.child.poll() is None, "nginx did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_for(is_listening, "nginx")
        yield

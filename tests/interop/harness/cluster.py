"""Gateways that share a database, and the nginx in front of them."""

import signal
import subprocess
from contextlib import ExitStack

from harness.gateway import BINARY
from harness.nginx import nginx
from harness.processes import PATIENCE, Process, free_port, wait_for
from harness.rest import Rest, answer


class Node(Rest):
    """One gateway, which comes back on the same ports."""

    def __init__(self, config):
        super().__init__(free_port())
        self.config, self.admin, self.process = config, Rest(free_port()), None

    def start(self):
        ports = [f"--listen=127.0.0.1:{self.port}", f"--admin-listen=127.0.0.1:{self.admin.port}"]
        self.process = Process([BINARY, "serve", "--config", self.config, *ports])

    def wait_until_it_serves(self):
        self.process.expect("(agent witness .* ready)")

    def tell(self, order):
        self.process.child.send_signal(order)

    def exit_code(self):
        return self.process.child.wait(PATIENCE)

    def restart(self, order=signal.SIGTERM):
        self.tell(order)
        assert self.exit_code() == (0 if order == signal.SIGTERM else -order)
        self.start()
        self.wait_until_it_serves()

    def hold(self, message, **configuration):
        """Starts a task that holds, and returns it once its first chunk is stored."""
        task = self.send(message, returnImmediately=True, **configuration)
        wait_for(lambda: answer(self.get(task)) == "one ", "the first chunk")
        return task


class Cluster(ExitStack):
    def __init__(self, folder, store, witness):
        super().__init__()
        self.folder, self.config = folder, folder / "gateway.toml"
        self.config.write_text(
            f"store = '{store}'\npush.allow = ['127.0.0.1']\nagents.witness.url = '{witness.url}'"
        )

    def nodes(self, count):
        """They start at the same moment."""
        nodes = [Node(self.config) for _ in range(count)]
        for node in nodes:
            node.start()
            self.callback(lambda node=node: node.process.__exit__())
        for node in nodes:
            node.wait_until_it_serves()
        return nodes

    def balancer(self, nodes):
        """The port of an nginx that gives each request to the next node, well or not."""
        port = free_port()
        servers = "".join(f"server 127.0.0.1:{node.port} max_fails=0;" for node in nodes)
        site = f"""
            upstream gateways {{ {servers} }}
            server {{
                listen 127.0.0.1:{port};
                location / {{
                    proxy_pass http://gateways;
                    proxy_http_version 1.1;
                    proxy_set_header Host $http_host;
                    proxy_buffering off;
                }}
            }}"""
        self.enter_context(nginx(self.folder, port, site))
        return port


def refusal(store):
    """What a gateway that cannot open `store` prints."""
    ports = ["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]
    command = [BINARY, "serve", "--store", store, *ports]
    ended = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert ended.returncode == 1
    return ended.stdout + ended.stderr

"""Real frameworks, each with a script in place of a model.

Importing this package ends the process at its first attempt to reach beyond loopback.
`loopback.cjs` does the same for Node.js.
"""

import os
import sys

LOOPBACK = {None, "127.0.0.1", "::1", "localhost", b"127.0.0.1", b"localhost"}


def stay_on_loopback(event, arguments):
    match event, arguments:
        case ("socket.connect" | "socket.sendto", (_, (host, *_))) | (
            "socket.getaddrinfo" | "socket.gethostbyname",
            (host, *_),
        ) if host not in LOOPBACK:
            print(f"{sys.argv[0]} tried to reach {host}", file=sys.stderr, flush=True)
            os._exit(1)  # a framework would catch an exception


sys.addaudithook(stay_on_loopback)

# uvloop connects without an audit event. This makes its import fail, so servers use asyncio's loop.
sys.modules["uvloop"] = None

"""Serves a framework's agent, and prints `{"url": ..., "card": ...}` once it takes calls.

`url` is what an operator gives the gateway. The agent's model is at `OPENAI_BASE_URL`.
"""

import asyncio
import json
import socket
import threading

from harness.processes import free_port, wait_for

CARD_PATH = "/.well-known/agent-card.json"


def announce(url, **more):
    print(json.dumps({"url": url, "card": url + CARD_PATH, **more}), flush=True)


def serve(site, path=""):
    """For a framework that gives an ASGI application."""
    announce(site.url + path)
    asyncio.run(site.serve())


def serve_itself(run, find_path=lambda origin: ""):
    """For a framework that opens its own port. `run(port)` must serve on 127.0.0.1."""
    port = free_port()
    origin = f"http://127.0.0.1:{port}"

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def announce_when_ready():
        wait_for(is_listening, origin)
        announce(origin + find_path(origin))

    threading.Thread(target=announce_when_ready, daemon=True).start()
    run(port)

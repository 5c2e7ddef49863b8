"""One gateway on SQLite, or two nodes on PostgreSQL, behind one interface."""

import signal
from contextlib import ExitStack, contextmanager

import pytest

from harness.processes import PATIENCE, free_port, wait_for
from rig.gateway import Gateway

# For a test in which the store makes no difference.
on_sqlite = pytest.mark.parametrize("store", ["sqlite"])


class Installation:
    """Clients call the first node, and operators the last.

    So with two nodes, the console has seen none of the traffic that it must show.
    """

    def __init__(self, folder, agents, settings="", database_url=None, **environment):
        self.options = []
        for number in range(2 if database_url else 1):
            node_folder = folder / f"node-{number}"
            node_folder.mkdir()
            ports = {"port": free_port(), "admin_port": free_port()}
            served = {"agents": agents, "settings": settings, "store": database_url}
            self.options.append({"folder": node_folder, **served, **ports, **environment})

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.running.close()

    def start(self):
        with ExitStack() as starting:
            # All are started before any is waited for.
            self.nodes = [starting.push(Gateway(**options)) for options in self.options]
            for node in self.nodes:
                node.__enter__()
            self.running = starting.pop_all()
        first, last = self.nodes[0], self.nodes[-1]
        self.url, self.client, self.send = first.url, first.client, first.send
        self.admin_url, self.admin, self.api = last.admin_url, last.admin, last.api

    def stop(self, order=signal.SIGTERM):
        self.signal(order)
        for node in self.nodes:
            node.child.wait(PATIENCE)
        self.running.close()

    def restart(self, order=signal.SIGTERM):
        """The nodes come back on the same ports and store."""
        self.stop(order)
        self.start()

    @contextmanager
    def frozen(self):
        """The nodes keep their connections, and answer on none."""
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)

    def signal(self, order):
        for node in self.nodes:
            node.child.send_signal(order)

    def register(self, name, url, **settings):
        """Registers or replaces an agent, and waits until every node has it."""
        answer = self.admin.put(f"/api/agents/{name}", json={"url": url, **settings})
        assert answer.is_success, answer.text
        version = answer.json()["version"]

        def has_it(node):
            agent = node.admin.get(f"/api/agents/{name}").json()
            return (agent.get("settings") or {}).get("version") == version

        wait_for(lambda: all(map(has_it, self.nodes)), f"every node to have {name}")

"""Official-SDK agents that restart under load, with and without nginx, run no message twice.

A2A_TEST_RESTARTS sets how often each restarts.
"""

import os
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from harness.gateway import Gateway
from harness.load import insist
from harness.nginx import nginx
from harness.processes import ROOT, Process, free_port, python, wait_for
from harness.rest import Refused, Rest, message, state

RESTARTS = int(os.environ.get("A2A_TEST_RESTARTS", "6"))
CLIENTS = 6
ENDS = ("COMPLETED", "FAILED")
PLAIN_NGINX = "location / { proxy_pass http://review:9999; proxy_buffering off; }"


class Agent:
    def __init__(self, process):
        self.process = process

    def stop(self, signal_name):
        print(signal_name, file=self.process.child.stdin, flush=True)
        self.process.expect("(stopped)")

    def start(self):
        print(file=self.process.child.stdin, flush=True)


@contextmanager
def deployment(folder, binding, location):
    """The agent, a client and an operator. With a `location`, nginx stands before the agent."""
    http, grpc, front = free_port(), free_port(), free_port()
    run = [*python("sdk-1.0", "agents.restarting"), binding, str(http), str(grpc), folder / "runs"]
    with ExitStack() as stack:
        process = stack.enter_context(Process(run))
        # The end of its input is what stops the forked agent.
        stack.callback(process.child.wait)
        stack.callback(process.child.stdin.close)
        url, settings = f"http://127.0.0.1:{http}", ""
        if location:
            routes = location.replace("review:9999", f"127.0.0.1:{http}")
            routes += f"location /lf.a2a.v1. {{ grpc_pass 127.0.0.1:{grpc}; }}"
            site = f"server {{ listen 127.0.0.1:{front}; http2 on; {routes} }}"
            stack.enter_context(nginx(folder, front, site))
            url = f"http://127.0.0.1:{front}"
            settings = f'endpoint = "127.0.0.1:{front}"'
        gateway = stack.enter_context(Gateway(folder, {"agent": url}, "agent", settings))
        admin = Rest(int(gateway.expect(r"admin on http://127.0.0.1:(\d+)")))
        client = Rest(int(gateway.address.partition(":")[2]))
        assert state(insist(lambda: client.send(message("hi")))) == "COMPLETED"
        yield Agent(process), client, admin


def is_up(admin):
    with admin.open("GET", "/metrics") as response:
        return 'a2a_agent_up{agent="agent"} 1' in response.read().decode()


def finish(client, sent, is_detached):
    """Repeats the message until it has a task, and waits for that task's end."""
    task = insist(lambda: client.send(sent, returnImmediately=is_detached))

    def ended():
        now = client.get(task)
        return state(now) in ENDS and now

    return task if state(task) in ENDS else wait_for(ended, "a task's end")


@pytest.mark.parametrize(
    ("binding", "location"),
    [("GRPC", None), ("JSONRPC", PLAIN_NGINX), ("GRPC", PLAIN_NGINX)],
    ids=["grpc", "http-behind-nginx", "grpc-behind-nginx"],
)
def test_restarts_under_load_run_nothing_twice(binding, location, tmp_path):
    results, outages, stopping = [], [], threading.Event()
    with deployment(tmp_path, binding, location) as (agent, client, admin):

        def keep_sending(number):
            while not stopping.is_set():
                sent, began = message("hi"), time.monotonic()
                task = finish(client, sent, is_detached=number % 2 == 0)
                if state(task) == "FAILED":
                    assert client.send(sent)["id"] == task["id"], "a retry gets the same outcome"
                results.append((sent["messageId"], task, began, time.monotonic()))

        def all_clients_go_on():
            start = len(results)

            def completed():
                return sum(state(task) == "COMPLETED" for _, task, *_ in results[start:])

            wait_for(lambda: completed() >= 3 * CLIENTS, "tasks to complete")

        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [threads.submit(keep_sending, number) for number in range(CLIENTS)]
            try:
                for restart in range(RESTARTS):
                    all_clients_go_on()
                    signaled = time.monotonic()
                    agent.stop(["SIGTERM", "SIGKILL"][restart % 2])
                    wait_for(lambda: not is_up(admin), "the gateway to notice")
                    outages.append((signaled, time.monotonic()))
                    agent.start()
                all_clients_go_on()
            finally:
                stopping.set()
            for thread in clients:
                thread.result()
        letters = admin.call("GET", "/api/dead-letters?pageSize=1000")["deadLetters"]

    runs = Counter((tmp_path / "runs").read_text().split())
    assert set(runs.values()) == {1}
    failed = [result for result in results if state(result[1]) == "FAILED"]
    assert all(runs[sent] == 1 for sent, task, *_ in results if state(task) == "COMPLETED")
    for _, task, began, ended in failed:
        assert task["status"]["message"]["metadata"] == {"outcome": "unknown"}
        assert any(began < noticed and signaled < ended for signaled, noticed in outages), task
    assert {letter["taskId"] for letter in letters} == {task["id"] for _, task, *_ in failed}
    ran = sum(runs[sent] for sent, *_ in failed)
    print(f"{RESTARTS} restarts, {len(results)} messages, {len(failed)} unknown ({ran} ran)")


def test_the_documented_nginx_settings_keep_an_outage_from_failing_any_message(tmp_path):
    page = (ROOT / "docs/replicas.md").read_text(encoding="utf-8")
    [location] = re.findall(r"```nginx\n(.*?)```", page, re.DOTALL)
    with deployment(tmp_path, "JSONRPC", location) as (agent, client, _):
        agent.stop("SIGKILL")
        with pytest.raises(Refused, match="not_delivered"):
            client.send(message("hi"))
        queued = message("hi")
        client.send(queued, returnImmediately=True)
        agent.start()
        assert state(finish(client, queued, is_detached=True)) == "COMPLETED"

"""Three replicas of an official-SDK agent, each with its tasks in its own memory."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness.lone import LoneAgent, fronting, post, send, told
from harness.peers import BINDINGS
from harness.processes import PATIENCE
from harness.tasks import answer, follow_up, message, state


@pytest.fixture
def port():
    """A port that stays ours while its agent is away."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def converse(gateway):
    """Two turns of one task, between two other tasks of its context. Returns who served them."""
    opening = send(gateway, message("who"))
    context = {"contextId": opening["contextId"]}
    asked = send(gateway, message("ask", **context))
    assert state(asked) == "INPUT_REQUIRED"
    done = send(gateway, follow_up(asked, "Oslo"))
    assert (state(done), answer(done)) == ("COMPLETED", "Sunny in Oslo")
    assert told(gateway, "who", **context) == json.loads(answer(opening))
    return json.loads(answer(opening))


def converse_until_served_by(gateway, replicas):
    """Holds conversations, six at a time, until exactly these replicas have had some."""
    expected, served = {replica.child.pid for replica in replicas}, set()
    deadline = time.monotonic() + PATIENCE
    with ThreadPoolExecutor(6) as pool:
        while served != expected:
            served.update(pool.map(converse, [gateway] * 6))
            assert served <= expected
            assert time.monotonic() < deadline


def test_conversations_keep_to_their_replica_while_one_leaves_and_returns(tmp_path, port):
    with ExitStack() as stack:

        def start(binding):
            fixed = ["--port", port] if binding == "grpc" else []
            return stack.enter_context(LoneAgent("--binding", binding, *fixed))

        *staying, leaving = replicas = [start(binding) for binding in BINDINGS]
        urls = [replica.url for replica in replicas]
        with fronting(tmp_path, urls) as gateway:
            converse_until_served_by(gateway, replicas)
            waiting = [send(gateway, message("ask")) for _ in range(9)]

        gateway = stack.enter_context(fronting(tmp_path, urls))
        for task in waiting:
            assert answer(send(gateway, follow_up(task, "Oslo"))) == "Sunny in Oslo"
        while answer(stranded := send(gateway, message("who"))) != str(leaving.child.pid):
            pass

        leaving.child.kill()
        leaving.child.wait()
        converse_until_served_by(gateway, staying)
        assert post(gateway, message("who", contextId=stranded["contextId"])).status_code == 503

        returned = start("grpc")
        assert returned.url == leaving.url
        converse_until_served_by(gateway, [*staying, returned])
        assert told(gateway, "who", contextId=stranded["contextId"]) == returned.child.pid

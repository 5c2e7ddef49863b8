"""What the gateway does for ADK, fasta2a and Strands with their default cards, on every binding.

`differential/` compares the gateway with a direct call, for these frameworks and others.
"""

from contextlib import ExitStack

import pytest

from harness import frameworks
from harness.gateway import Gateway
from harness.peers import PYTHON, Peer
from harness.tasks import answer, fold, follow_up, message, poll, state

FRAMEWORKS = ["adk", "fasta2a", "strands"]
CLIENTS = [*PYTHON.values(), Peer("py03", "jsonrpc")]

each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)
each_client = pytest.mark.parametrize("peer", CLIENTS, ids=lambda peer: peer.name)


@pytest.fixture(scope="module")
def adk_client(tmp_path_factory):
    """`adk_client(card_url, text...)` holds one ADK session, and gives the outcome of each turn."""
    with frameworks.CLIENTS["adk"].start(tmp_path_factory.mktemp("home")) as program:

        def converse(card, *texts):
            address = frameworks.Address(card, card)
            return frameworks.converse(program, address, texts, streaming=False)

        yield converse


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """In place of the suite's gateway. ADK's agent is also `adk-http`, offered without gRPC."""
    folder = tmp_path_factory.mktemp("frameworks")
    with ExitStack() as stack:
        programs = {
            name: stack.enter_context(
                frameworks.REAL_AGENTS[name].program.start(folder, "default-card")
            )
            for name in FRAMEWORKS
        }
        agents = {
            name: frameworks.read_line(program, "url")["url"] for name, program in programs.items()
        }
        http_only = f'[agents.adk-http]\nurl = "{agents["adk"]}"\noffer = ["jsonrpc", "rest"]'
        yield stack.enter_context(Gateway(folder, agents, "adk", http_only))


def blocking(client, sent):
    return client.send(sent)["task"]


def streamed(client, sent):
    return fold(list(client.stream(sent)))


def polled(client, sent):
    task = client.send(sent, returnImmediately=True)["task"]
    return poll(client, task["id"], lambda task: state(task) == "COMPLETED")


@each_framework
@each_client
@pytest.mark.parametrize("turn", [blocking, streamed, polled])
def test_the_agent_remembers_the_first_turn(client_of, gateway, framework, peer, turn):
    client = client_of(peer, gateway.url(framework))
    first = turn(client, message("RED"))
    assert (state(first), answer(first).strip()) == ("COMPLETED", "You said: red")

    second = turn(client, message("BLUE", contextId=first["contextId"]))
    assert (state(second), answer(second).strip()) == ("COMPLETED", "You said: red, then blue")
    assert second["contextId"] == first["contextId"]


@each_framework
def test_an_exception_in_the_agent_fails_its_task(client_of, gateway, framework):
    client = client_of(PYTHON["grpc"], gateway.url(framework))
    assert state(blocking(client, message("FAIL"))) == "FAILED"


@each_client
def test_a_task_stays_one_though_fasta2a_opens_another_for_a_follow_up(client_of, gateway, peer):
    client = client_of(peer, gateway.url("fasta2a"))
    asked = streamed(client, message("ASK"))
    assert state(asked) == "INPUT_REQUIRED"

    done = streamed(client, follow_up(asked, "OSLO"))
    assert (done["id"], state(done)) == (asked["id"], "COMPLETED")
    assert answer(done) == "You said: ask, then oslo"


def test_a_cancel_is_followed_up_though_fasta2a_answers_before_it_acts(client_of, gateway):
    client = client_of(PYTHON["rest"], gateway.url("fasta2a"))
    asked = blocking(client, message("ASK"))
    events = client.subscribe(asked["id"])
    opening = next(events)
    client.cancel(asked["id"])
    assert state(fold([opening, *events])) == "CANCELED"


@pytest.mark.parametrize(
    "card",
    [
        *(f"{name}/.well-known/agent.json" for name in FRAMEWORKS),
        "adk-http/.well-known/agent-card.json",
    ],
)
def test_adk_as_a_client_holds_a_conversation(adk_client, gateway, card):
    turns = adk_client(gateway.url(card), "RED", "BLUE")
    assert [(turn["text"].strip(), turn["error"]) for turn in turns] == [
        ("You said: red", ""),
        ("You said: red, then blue", ""),
    ]


def test_adk_as_a_client_refuses_a_card_that_offers_grpc(adk_client, gateway):
    """The reason why `agent.json` offers none."""
    [turn] = adk_client(gateway.url("adk/.well-known/agent-card.json"), "RED")
    assert gateway.address in turn["error"]

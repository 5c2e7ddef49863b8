"""Each framework's own client calls an agent directly and through the gateway.

These clients read an answer from different places, and put separators between its parts, so they
show differences that the official SDK's client would leave to its user.
"""

from dataclasses import dataclass, replace

import pytest

from agents.recital import FAILURE
from harness.frameworks import CLIENTS, REAL_AGENTS, converse, marks
from harness.outcomes import without_ids
from harness.scenarios import SCENARIOS, scripted_answers


@dataclass(frozen=True)
class Pair:
    """`remembers` says whether the model sees the first turn in the second."""

    client: str
    agent: str
    remembers: bool
    operations: tuple = ("send", "stream")


PAIRS = [
    Pair("adk", "adk", remembers=True),
    # When it does not stream it polls, and keeps only what its first read finds of an artifact.
    Pair("ag2", "ag2", remembers=True, operations=("stream",)),
    Pair("agent-framework", "agent-framework", remembers=False),
    Pair("agno", "agno", remembers=True),
    Pair("beeai", "beeai", remembers=True),
    Pair("crewai", "crewai", remembers=False),
    Pair("crewai", "mastra", remembers=True),
    Pair("crewai-agent", "crewai", remembers=False),
    Pair("litellm", "beeai", remembers=True),
    Pair("litellm", "crewai", remembers=False),
    Pair("litellm-chat", "mastra", remembers=True),
    Pair("mastra", "mastra", remembers=False),
    Pair("strands", "strands", remembers=False, operations=("stream",)),
]

# The gateway follows every task on a stream. Mastra ends a stream with a failed task where it
# answers a send with an error, and these clients take a failed task's message for the answer.
# docs/frameworks.md lists this too.
REASON_AS_ANSWER = {("litellm-chat", "mastra", "send"), ("mastra", "mastra", "send")}


def cases(*scenarios):
    return [
        pytest.param(
            pair,
            operation,
            SCENARIOS[scenario],
            id=f"{pair.client}_to_{pair.agent}-{operation}-{scenario}",
            marks=marks(CLIENTS[pair.client], REAL_AGENTS[pair.agent].program),
        )
        for pair in PAIRS
        for operation in pair.operations
        for scenario in scenarios
    ]


@pytest.fixture(scope="module")
def both_ways(start, direct, behind_gateway):
    """`both_ways(pair, operation, texts)` gives the direct turns and the relayed ones."""
    clients = {}

    def hold(name, address, operation, texts):
        # A client is put back only once it has answered, so a late answer reaches no other test.
        client = clients.pop(name, None) or start(CLIENTS[name])
        turns = converse(client, address, texts, streaming=operation == "stream")
        clients[name] = client
        return without_ids(turns)

    def both_ways(pair, operation, texts):
        agent = REAL_AGENTS[pair.agent]
        relayed = behind_gateway(agent)
        if pair.client == "adk":  # it refuses a card that offers gRPC
            relayed = replace(relayed, card=f"{relayed.url}/.well-known/agent.json")
        return [hold(pair.client, way, operation, texts) for way in (direct(agent), relayed)]

    return both_ways


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize(("pair", "operation", "texts"), cases("two-turns", "long"))
def test_the_client_reads_the_same_answers(both_ways, pair, operation, texts):
    expected, relayed = both_ways(pair, operation, texts)

    # Two calls that went wrong in the same way would also be equal. Even on a direct call, some
    # clients add separators or progress reports to an answer.
    for turn, answer in zip(expected, scripted_answers(texts, pair.remembers), strict=True):
        assert not turn["error"]
        assert squeezed(turn["text"]).endswith(squeezed(answer))

    if (pair.client, pair.agent, operation) == ("crewai", "crewai", "stream"):
        # A known difference. Directly it repeats the answer, which is in the history
        # and an artifact.
        relayed = [turn | {"text": f"{turn['text']} {turn['text']}"} for turn in relayed]
    assert relayed == expected


@pytest.mark.parametrize(("pair", "operation", "texts"), cases("failure"))
def test_the_client_learns_as_much_of_a_failure(both_ways, pair, operation, texts):
    [ours], [theirs] = both_ways(pair, operation, texts)
    assert "You said" not in ours["text"]

    if (pair.client, pair.agent, operation) in REASON_AS_ANSWER:
        assert FAILURE in ours["error"]
        assert theirs == {"text": f"Handler failed: {FAILURE}", "error": ""}
    elif (pair.client, operation) == ("crewai-agent", "send"):
        # A known difference. The gateway opens a task for a send that does not wait, where CrewAI's
        # server fails before it has one. The caller then retries in that task, which has ended.
        assert FAILURE in ours["text"]
        assert "the task has ended as TASK_STATE_FAILED" in theirs["text"]
    elif (pair.client, operation) == ("agno", "stream"):
        # Agno's own stream hides the failure, and the gateway's shows it.
        assert ours == {"text": "", "error": ""}
        assert theirs["error"].startswith("failed")
    elif FAILURE in ours["error"] + ours["text"]:
        # Clients print an error's `data` too, to which the gateway adds its own details.
        assert [FAILURE in value for value in theirs.values()] == [
            FAILURE in value for value in ours.values()
        ], theirs
    else:
        assert theirs == ours


@pytest.mark.heavy
@pytest.mark.parametrize("operation", ["send", "stream"])
def test_fasta2as_client_reads_only_its_own_server(both_ways, operation):
    """A known difference. Its requests look like those of A2A 0.3, and so get 0.3's replies.

    But it wants them wrapped as in 1.0. So it cannot call a 0.3 agent such as Strands either.
    """
    texts = SCENARIOS["two-turns"]
    unread = [{"text": "", "error": "KeyError: 'task'"}]
    expected, relayed = both_ways(Pair("fasta2a", "fasta2a", remembers=True), operation, texts)
    assert [turn["text"] for turn in expected] == scripted_answers(texts, remembers=True)
    assert relayed == unread

    of_strands, _ = both_ways(Pair("fasta2a", "strands", remembers=True), operation, texts)
    assert of_strands == unread

"""The official SDK's client calls each agent directly and through the gateway."""

import pytest

from agents.recital import FAILURE
from harness.client import CallError
from harness.frameworks import AGENTS, marks
from harness.outcomes import RUNNING, Outcome, differences
from harness.peers import PYTHON, Peer
from harness.processes import wait_for
from harness.scenarios import SCENARIOS, scripted_answers
from harness.tasks import message, state
from harness.wire import Wire

SDKS = {"1.0": PYTHON["jsonrpc"], "0.3": Peer("py03", "jsonrpc")}
OPERATIONS = ["send", "stream"]

# The SDK cannot read these agents' events, so their direct calls are made without it.
BEYOND_THE_SDK = {"agno", "fasta2a", "langgraph"}

# The aspects in which the gateway cannot match a direct call. docs/frameworks.md lists them too.
# It follows every task on a stream, so a client's send gets what the agent tells a stream.
KNOWN_DIFFERENCES = {
    # These two answer a send with an error, but end a stream with a failed task.
    ("ag2", "send", "failure"): {"form"},
    ("mastra", "send", "failure"): {"form"},
    # It opens a task, and then ends its answer with an error. The task's status has that error.
    ("agentcore-v1", "send", "failure"): {"form"},
    ("agentcore-v1", "stream", "failure"): {"form"},
    # It tells a send the exception's class, and a stream only "An internal error occurred".
    ("langgraph", "send", "failure"): {"reason"},
}

# Each of these has a test of its own below.
EXCEPTIONS = {
    ("agentcore", "send", "failure"),
    ("agentcore", "stream", "failure"),
    ("agno", "stream", "failure"),
}


def each_agent(*frameworks):
    agents = [agent for agent in AGENTS if agent.framework in frameworks]
    params = [pytest.param(agent, id=agent.name, marks=marks(agent.program)) for agent in agents]
    return pytest.mark.parametrize("agent", params)


def cases():
    """The SDK 1.x calls every agent. The SDK 0.3 cannot read a 1.0 card, so it calls the others."""
    return [
        pytest.param(
            agent,
            sdk,
            operation,
            scenario,
            id=f"{sdk.program}_to_{agent.name}-{operation}-{scenario}",
            marks=marks(agent.program),
        )
        for agent in AGENTS
        for version, sdk in SDKS.items()
        if version in ("1.0", agent.version)
        for operation in OPERATIONS
        for scenario in SCENARIOS
        if (agent.framework, operation, scenario) not in EXCEPTIONS
    ]


def converse(client, operation, texts):
    """The outcome of each text, sent one after another in one context."""
    outcomes, ids = [], {}
    for text in texts:
        outcome, sent = Outcome(), message(text, **ids)
        try:
            for event in client.stream(sent) if operation == "stream" else [client.send(sent)]:
                outcome.apply(event)
        except CallError as error:
            outcome.error = error
        outcomes.append(outcome)
        ids = {"contextId": outcome.context_id}
    return outcomes


class Polling(Wire):
    """For fasta2a, which has the answer neither in its reply to a send nor in its stream."""

    def send(self, message):
        return self._finished(super().send(message))

    def stream(self, message):
        events = super().stream(message)
        return [*events, self._finished(events[0])]

    def _finished(self, opening):
        def read():
            task = self.get(opening["task"]["id"])
            return state(task) not in RUNNING and task

        return {"task": wait_for(read, "the task to end")}


@pytest.mark.parametrize(("agent", "sdk", "operation", "scenario"), cases())
def test_the_gateway_gives_what_a_direct_call_gives(
    client_of, direct, behind_gateway, agent, sdk, operation, scenario
):
    if agent.framework in BEYOND_THE_SDK:
        client = (Polling if agent.framework == "fasta2a" else Wire)(direct(agent).card)
    else:
        client = client_of(sdk, direct(agent).card)
    texts = SCENARIOS[scenario]
    expected = converse(client, operation, texts)

    # Two calls that went wrong in the same way would also be equal.
    if scenario == "failure":
        assert expected[0].has_failed
    else:
        assert [(turn.state, turn.answer.strip(), turn.error) for turn in expected] == [
            ("COMPLETED", answer, None) for answer in scripted_answers(texts, agent.remembers)
        ]

    relayed = converse(client_of(sdk, behind_gateway(agent).url), operation, texts)
    known = KNOWN_DIFFERENCES.get((agent.framework, operation, scenario), set())
    for ours, theirs in zip(expected, relayed, strict=True):
        found = differences(ours, theirs)
        assert set(found) == known, "\n".join(found.values())
    assert len({turn.context_id for turn in relayed}) == 1


@each_agent(*BEYOND_THE_SDK)
def test_the_sdk_cannot_read_this_agents_stream_directly(client_of, direct, agent):
    """If it can, the agent should leave `BEYOND_THE_SDK`."""
    sdk = client_of(SDKS["1.0"], direct(agent).card)
    try:
        events = list(sdk.stream(message("RED")))
    except CallError:
        events = []
    states = [state(event["statusUpdate"]) for event in events if "statusUpdate" in event]
    assert "COMPLETED" not in states


@each_agent("agno")
def test_a_stream_shows_the_failure_that_agnos_own_hides(client_of, direct, behind_gateway, agent):
    [ours] = converse(Wire(direct(agent).card), "stream", ["FAIL"])
    assert (ours.state, ours.answer) == ("COMPLETED", "")

    [theirs] = converse(client_of(SDKS["1.0"], behind_gateway(agent).url), "stream", ["FAIL"])
    assert theirs.has_failed
    assert FAILURE in theirs.reason


@each_agent("agentcore")
@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_exception_that_the_sdk_0_3_does_not_record_ends_at_the_timeout(
    client_of, direct, behind_gateway, agent, operation
):
    """A known difference. That SDK drops the stream's connection and leaves its task running.

    The gateway cannot tell this from a broken network, so it polls a task that never ends.
    """
    [ours] = converse(client_of(SDKS["1.0"], direct(agent).card), operation, ["FAIL"])
    assert ours.error is not None

    impatient = behind_gateway(agent, 'timeout = "1s"')
    [theirs] = converse(client_of(SDKS["1.0"], impatient.url), operation, ["FAIL"])
    assert theirs.state == "FAILED"
    assert FAILURE not in theirs.reason

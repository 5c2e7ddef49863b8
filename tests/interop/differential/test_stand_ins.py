"""Each stand-in sends what its real framework sends, so that CI tests the right thing."""

import re
from dataclasses import asdict
from urllib.parse import urlsplit

import pytest

from agents.recital import FAILURE
from harness.frameworks import REAL_AGENTS, STAND_INS
from harness.outcomes import GENERATED_ID
from harness.tasks import message
from harness.wire import Wire

pytestmark = [pytest.mark.heavy, pytest.mark.parametrize("framework", STAND_INS)]


def shape(recording):
    """The recording without what varies between runs. Equal ids stay equal, and others distinct."""
    numbers = {}

    def number(found):
        return f"<id {numbers.setdefault(found[0], len(numbers))}>"

    def visit(value, key=None):
        match value:
            case dict() if key in ("metadata", "data"):
                return sorted(value)
            case dict():
                return {k: visit(v, k) for k, v in sorted(value.items()) if v is not None}
            case list():
                return [visit(each) for each in value]
            case str() if key == "timestamp":
                return "<time>"
            case str() if FAILURE in value:
                return "<the model's error, in the framework's words>"
            case str():
                # LangGraph's ids for the model's messages end in a counter only on a send.
                return GENERATED_ID.sub(number, re.sub(r"^(lc_run-.*)-0$", r"\1", value))
        return value

    return visit(recording)


def record_turns(address, operation, texts):
    """Each turn's exchange, and that of a read of its task if it has one."""
    wire, ids, exchanges = Wire(address.card), {}, []
    for text in texts:
        exchanges.append(wire.exchange(operation, message=message(text, **ids)))
        if events := wire.events(exchanges[-1]):
            [first] = events[0].values()
            ids = {"contextId": first["contextId"]}
            # Agno wants the context too, which the official SDK 1.x would refuse.
            scope = ids if wire.version == "0.3" else {}
            exchanges.append(wire.exchange("get", id=first.get("taskId") or first["id"], **scope))
    return [asdict(exchange) for exchange in exchanges]


def record_discovery(address):
    """What a client learns from the card, and how the address in it takes a read."""
    wire = Wire(address.card)
    read = wire.exchange("get", wire.endpoint, id="unknown")
    return {
        "paths": [urlsplit(url).path.rstrip("/") for url in (address.card, wire.endpoint)],
        "version": wire.version,
        "streaming": wire.card["capabilities"]["streaming"],
        "unknown task": [read.status, read.replies[0].get("error", {}).get("code")],
    }


@pytest.mark.parametrize("operation", ["send", "stream"])
@pytest.mark.parametrize("texts", [["RED", "BLUE"], ["FAIL"]], ids=["two-turns", "failure"])
def test_a_stand_in_sends_the_events_of_its_framework(direct, framework, operation, texts):
    real = record_turns(direct(REAL_AGENTS[framework]), operation, texts)
    assert shape(record_turns(direct(STAND_INS[framework]), operation, texts)) == shape(real)


def test_a_stand_in_is_found_as_its_framework_is(direct, framework):
    real = record_discovery(direct(REAL_AGENTS[framework]))
    assert shape(record_discovery(direct(STAND_INS[framework]))) == shape(real)

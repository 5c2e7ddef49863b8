"""The suite's clients and agents, what each cannot do, and which client calls which agent."""

from dataclasses import dataclass
from enum import Flag, auto

import pytest

from harness.processes import node, python

BINDINGS = {"jsonrpc": "JSONRPC", "rest": "HTTP+JSON", "grpc": "GRPC"}


class Feature(Flag):
    """Something that a scenario needs, and that some SDK or protocol version lacks."""

    NONE = 0
    ANY_DATA = auto()  # a data part that is not an object
    APPEND_FLAG = auto()  # `append` on a chunk; see `legacy.infer_append`
    AUTH_REQUIRED = auto()
    BARE_MESSAGE = auto()
    CANCEL = auto()
    CHUNKS = auto()  # an artifact is sent piece by piece
    EXACT_ERRORS = auto()  # every A2A error can be told from the others, in a stream too
    FILE_BYTES = auto()
    HISTORY_LENGTH = auto()
    LIST = auto()
    NULL_IN_DATA = auto()
    PART_DETAILS = auto()  # a file's name and type, and a part's metadata
    PUSH = auto()
    PUSH_LISTING = auto()  # list and delete
    REFERENCES = auto()
    REFUSAL = auto()  # an agent's own A2A error
    SUBSCRIBE = auto()


F = Feature


@dataclass(frozen=True)
class Peer:
    """A program in `AGENT_PROGRAMS` or `CLIENT_PROGRAMS`, on one of its bindings."""

    program: str
    binding: str
    lacks: Feature = F.NONE

    @property
    def name(self):
        return f"{self.program}-{self.binding}"

    @property
    def protocol_binding(self):
        return BINDINGS[self.binding]

    @property
    def is_legacy(self):
        return not self.program.endswith("10")


AGENT_PROGRAMS = {
    "py10": python("sdk-1.0", "agents.python_1_0"),
    "py03": python("sdk-0.3", "agents.python_0_x"),
    "py02": python("sdk-0.2", "agents.python_0_x"),
    "js03": node("agents/javascript_0_3.mjs"),
    "hand01": python("sdk-1.0", "agents.handwritten_0_1"),
    "plain": python("sdk-1.0", "agents.plain"),
}
CLIENT_PROGRAMS = {
    "py10": python("sdk-1.0", "clients.python_1_0"),
    "py03": python("sdk-0.3", "clients.python_0_3"),
    "py02": python("sdk-0.2", "clients.python_0_2"),
    "js10": node("clients/javascript.mjs", "1.0"),
    "js03": node("clients/javascript.mjs", "0.3"),
}

# The 0.3 proto, which REST and gRPC share, has no field for referenced tasks.
PROTO_0_3 = F.REFERENCES
# The JavaScript SDK's copy of it has none for a file's name or a part's metadata, and it puts a
# file's true bytes where the other SDKs, and so the gateway, put their base64 text.
JS_PROTO_0_3 = PROTO_0_3 | F.PART_DETAILS | F.FILE_BYTES
# Python 0.2 on gRPC knows no auth-required either.
PY_PROTO_0_2 = PROTO_0_3 | F.PART_DETAILS | F.AUTH_REQUIRED

PYTHON = {binding: Peer("py10", binding) for binding in BINDINGS}
POLLED_AGENTS = [Peer("py10", f"{binding}-polled", F.CHUNKS) for binding in BINDINGS]
JAVASCRIPT_CLIENTS = [Peer("js10", binding) for binding in BINDINGS]

OLD_AGENT = F.ANY_DATA | F.REFUSAL
LEGACY_AGENTS = [
    Peer("py03", "jsonrpc", OLD_AGENT),
    Peer("py03", "rest", OLD_AGENT | PROTO_0_3),
    Peer("py03", "grpc", OLD_AGENT | PROTO_0_3),
    Peer("py02", "jsonrpc", OLD_AGENT),
    # It cuts a task's id at the first hyphen, and so never finds a task to read or cancel.
    Peer("py02", "grpc", OLD_AGENT | PY_PROTO_0_2 | F.CANCEL),
    Peer("js03", "jsonrpc", OLD_AGENT),
    Peer("js03", "rest", OLD_AGENT | JS_PROTO_0_3),
    Peer("js03", "grpc", OLD_AGENT | JS_PROTO_0_3 | F.NULL_IN_DATA),
    Peer("hand01", "jsonrpc", OLD_AGENT | F.AUTH_REQUIRED | F.BARE_MESSAGE | F.REFERENCES),
]

OLD_CLIENT = F.ANY_DATA | F.EXACT_ERRORS | F.LIST
PY_0_3 = OLD_CLIENT | F.PUSH_LISTING
PY_0_2 = PY_0_3 | F.SUBSCRIBE
LEGACY_CLIENTS = [
    Peer("py03", "jsonrpc", PY_0_3),
    Peer("py03", "rest", PY_0_3 | PROTO_0_3),
    Peer("py03", "grpc", PY_0_3 | PROTO_0_3),
    Peer("py02", "jsonrpc", PY_0_2),
    # It reads every reply as a task, drops `historyLength`, and names no task in its push calls.
    Peer("py02", "grpc", PY_0_2 | PY_PROTO_0_2 | F.BARE_MESSAGE | F.HISTORY_LENGTH | F.PUSH),
    Peer("js03", "jsonrpc", OLD_CLIENT),
    Peer("js03", "rest", OLD_CLIENT | JS_PROTO_0_3 | F.APPEND_FLAG),
    Peer("js03", "grpc", OLD_CLIENT | JS_PROTO_0_3 | F.APPEND_FLAG | F.NULL_IN_DATA),
]

# 0.3 gRPC cannot name an agent, so the one that old clients call is the gateway's default.
GRPC_ONLY_AGENT = PYTHON["grpc"]

ROUTES = [
    *((client, agent) for client in PYTHON.values() for agent in PYTHON.values()),
    *((client, GRPC_ONLY_AGENT) for client in JAVASCRIPT_CLIENTS + LEGACY_CLIENTS),
    *((PYTHON["grpc"], agent) for agent in POLLED_AGENTS + LEGACY_AGENTS),
]


def on_routes(needs=F.NONE):
    """Runs a test once for each route whose two ends have what it needs, as its `client`."""
    routes = [
        (client, agent) for client, agent in ROUTES if not needs & (client.lacks | agent.lacks)
    ]
    ids = [f"{client.name}_to_{agent.name}" for client, agent in routes]
    return pytest.mark.parametrize("client", routes, ids=ids, indirect=True)

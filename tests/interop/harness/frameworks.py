"""The agents and clients in `frameworks/`, and how each is started."""

import json
from dataclasses import dataclass

import pytest

from harness.processes import SUITE, TOOLS, Process, python

# Every framework's usage reports, version checks and cloud metadata probes are switched off.
OFFLINE = {
    "AGNO_TELEMETRY": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "LITELLM_TELEMETRY": "false",
    "MASTRA_TELEMETRY_DISABLED": "1",
    "NO_GCE_CHECK": "true",
}


@dataclass(frozen=True)
class Program:
    """A module below `frameworks/`, and the environment of `requirements/` that runs it."""

    module: str
    environment: str

    @property
    def is_heavy(self):
        """Whether its lock file is among those that only `scripts/test frameworks` installs."""
        return not (SUITE / f"requirements/{self.environment}.txt").exists()

    def start(self, home, *arguments, model_url=""):
        """Some frameworks write below the home or the working directory, so `home` is both."""
        variables = OFFLINE | {
            "HOME": home,
            "XDG_DATA_HOME": home,
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": model_url,
        }
        if self.environment == "mastra":
            variables["NODE_PATH"] = TOOLS / "mastra/node_modules"
            script = SUITE / "frameworks" / f"{self.module.replace('.', '/')}.cjs"
            command = [TOOLS / "servers/nodejs/node", script]
        else:
            command = python(self.environment, f"frameworks.{self.module}")
        assignments = [f"{name}={value}" for name, value in variables.items()]
        return Process(["env", "-C", home, *assignments, *command, *arguments])


@dataclass(frozen=True)
class Agent:
    """`remembers` says whether the agent's server keeps a context's earlier turns."""

    framework: str
    program: Program
    version: str
    remembers: bool
    is_stand_in: bool = False

    @property
    def name(self):
        return self.framework + ("-stand-in" if self.is_stand_in else "")


def real(framework, version, *, remembers):
    module = framework.removesuffix("-v1").replace("-", "_")
    return Agent(framework, Program(f"agents.{module}", framework), version, remembers)


def stand_in(agent):
    module = agent.program.module.replace("agents.", "stand_ins.")
    program = Program(module, f"sdk-{agent.version}")
    return Agent(agent.framework, program, agent.version, agent.remembers, is_stand_in=True)


REAL_AGENTS = {
    agent.framework: agent
    for agent in [
        real("adk", "1.0", remembers=True),
        real("ag2", "1.0", remembers=False),
        real("agent-framework", "1.0", remembers=False),
        real("agentcore", "0.3", remembers=True),
        real("agentcore-v1", "1.0", remembers=True),
        real("agno", "0.3", remembers=True),
        real("beeai", "0.3", remembers=True),
        real("crewai", "0.3", remembers=False),
        real("fasta2a", "1.0", remembers=True),
        real("langgraph", "1.0", remembers=True),
        real("mastra", "0.3", remembers=True),
        real("strands", "0.3", remembers=True),
    ]
}
STAND_INS = {name: stand_in(agent) for name, agent in REAL_AGENTS.items() if agent.program.is_heavy}
AGENTS = [*REAL_AGENTS.values(), *STAND_INS.values()]

CLIENTS = {
    "adk": Program("clients.adk", "adk"),
    "ag2": Program("clients.ag2", "ag2"),
    "agent-framework": Program("clients.agent_framework", "agent-framework"),
    "agno": Program("clients.agno", "agno"),
    "beeai": Program("clients.beeai", "beeai"),
    "crewai": Program("clients.crewai", "crewai"),
    "crewai-agent": Program("clients.crewai_agent", "crewai"),
    "fasta2a": Program("clients.fasta2a", "fasta2a-client"),
    "litellm": Program("clients.litellm", "litellm"),
    "litellm-chat": Program("clients.litellm_chat", "litellm"),
    "mastra": Program("clients.mastra", "mastra"),
    "strands": Program("clients.strands", "strands"),
}


@dataclass(frozen=True)
class Address:
    """`url` is what an operator gives the gateway, and `card` is the card's own URL."""

    url: str
    card: str


def read_line(process, key):
    """The next line of JSON that begins with this key. A framework's logs may come before it."""
    return json.loads(process.expect(rf'^(\{{"{key}":.*\}})$'))


def converse(client, address, texts, *, streaming):
    """Holds one conversation through a running client, as `frameworks/conversing.py` describes."""
    request = {"url": address.url, "card": address.card, "streaming": streaming, "texts": texts}
    print(json.dumps(request), file=client.child.stdin, flush=True)
    return read_line(client, "turns")["turns"]


def marks(*programs):
    """The marks of a test that runs these programs."""
    return [pytest.mark.heavy] if any(program.is_heavy for program in programs) else []

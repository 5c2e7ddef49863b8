"""The AgentCore SDK adds nothing to the events of the executor that it hosts."""

from frameworks.executor import Reciter
from frameworks.stand_ins.sdk_hosting import host

host(Reciter().execute)

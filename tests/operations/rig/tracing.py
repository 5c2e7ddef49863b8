"""The A2A SDK's own tracing. Run as a program, this is the 1.0 test agent with that turned on."""

import runpy
import sys

from a2a import plugins
from a2a.plugins.otel import OpenTelemetryPlugin
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def turn_on(service, collector_url):
    """Traces the clients and agents that this process makes from now on."""
    provider = TracerProvider(resource=Resource({"service.name": service}))
    exporter = OTLPSpanExporter(f"{collector_url}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=100))
    plugins.set_global(plugins.sequential(OpenTelemetryPlugin(provider)))
    return provider


if __name__ == "__main__":
    turn_on("agent", sys.argv.pop())
    runpy.run_module("agents.python_1_0", run_name="__main__")

"""Traces as an OTLP receiver gets them, and the log that names them."""

import asyncio
import json
import secrets

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.types import SendMessageRequest
from google.protobuf.json_format import ParseDict

from harness.processes import PATIENCE, wait_for
from rig import tracing
from rig.gateway import Gateway, message

PARENT = "00000000000000ab"


def traced(sampled="01"):
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{PARENT}-{sampled}"}


def arrival(collector, **fields):
    return wait_for(lambda: collector.find(**fields), f"a span with {fields}")


async def ask_with_the_sdk(url):
    async with httpx.AsyncClient(timeout=PATIENCE) as http:
        client = await create_client(url, ClientConfig(httpx_client=http))
        request = ParseDict({"message": message("count")}, SendMessageRequest())
        return [event async for event in client.send_message(request)]


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_one_trace_spans_client_gateway_and_agent(agents, collector, tmp_path, protocol):
    environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.grpc_url if protocol == "grpc" else collector.url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=on%20call",
        "OTEL_RESOURCE_ATTRIBUTES": "region=far%20north",
        "OTEL_BSP_SCHEDULE_DELAY": 50,
    }
    with Gateway(tmp_path, agents, **environment) as gateway:
        provider = tracing.turn_on(f"client of {protocol}", collector.url)
        task = asyncio.run(ask_with_the_sdk(f"{gateway.url}/echo"))[0].task.id
        provider.shutdown()

        client = arrival(collector, service=f"client of {protocol}", name="SendStreamingMessage")
        call = arrival(collector, trace=client.trace, service="a2a-gateway", parent=client.id)
        turn = arrival(collector, trace=client.trace, service="a2a-gateway", parent=call.id)
        assert arrival(collector, trace=client.trace, service="agent", parent=turn.id)

    assert (call.name, call.attributes["a2a.code"]) == ("SendStreamingMessage", "OK")
    assert (turn.name, turn.attributes["a2a.task.id"]) == ("invoke_agent echo", task)
    assert (call.proto.kind, turn.proto.kind) == (2, 3)
    assert client.proto.start_time_unix_nano < call.proto.start_time_unix_nano
    assert call.proto.start_time_unix_nano < turn.proto.end_time_unix_nano
    assert (turn.resource["region"], turn.headers["x-team"]) == ("far north", "on call")


def test_each_turn_has_a_span_and_a_stopping_gateway_sends_them(agents, collector, tmp_path):
    environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 999_999}
    traces = {name: traced() for name in ["ask", "Oslo", "fail"]} | {"count": traced("00")}
    with Gateway(tmp_path, agents, **environment) as gateway:
        asked = gateway.send("ask", headers=traces["ask"][1])
        gateway.send("Oslo", headers=traces["Oslo"][1], ids={"taskId": asked["id"]})
        for text in ["count", "fail"]:
            gateway.send(text, headers=traces[text][1])
        gateway.child.terminate()
        turns = [
            arrival(collector, trace=traces[text][0], name="invoke_agent echo")
            for text in ["ask", "Oslo", "fail"]
        ]

    outcomes = [turn.attributes["a2a.task.outcome"] for turn in turns]
    assert outcomes == ["input_required", "completed", "failed"]
    assert arrival(collector, trace=turns[1].trace, service="agent", parent=turns[1].id)
    assert (turns[2].proto.status.code, turns[2].attributes["error.type"]) == (2, "agent_failed")
    assert collector.find(trace=traces["count"][0]) is None


def test_the_variables_for_traces_alone_and_the_sampler_apply(agents, collector, tmp_path):
    environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{collector.url}/elsewhere",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/v1/traces",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=replaced",
        "OTEL_SERVICE_NAME": "edge",
        "OTEL_TRACES_SAMPLER": "traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": "0.25",
    }
    # The second half of a trace's id decides, whatever its parent says.
    low, high = (secrets.token_hex(8) + digit * 16 for digit in "1f")
    with Gateway(tmp_path, agents, **environment) as gateway:
        gateway.send("count", headers={"traceparent": f"00-{high}-{PARENT}-01"})
        gateway.send("count", headers={"traceparent": f"00-{low}-{PARENT}-00"})
        gateway.child.terminate()
        assert arrival(collector, trace=low, service="edge", parent=PARENT)
    assert collector.find(trace=high, service="edge") is None


def test_a_mistake_in_a_variable_is_logged_without_its_value(agents, collector, tmp_path):
    environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "a secret",
    }
    with Gateway(tmp_path, agents, **environment) as gateway:
        assert gateway.send("count")["status"]["state"] == "TASK_STATE_COMPLETED"
    log = gateway.log.read_text()
    assert "spans are not exported: OTEL_EXPORTER_OTLP_HEADERS must be" in log
    assert "secret" not in log


def test_by_default_the_agent_gets_the_clients_own_context(gateway, collector):
    trace, headers = traced()
    gateway.send("count", headers=headers)
    assert arrival(collector, trace=trace, service="agent", parent=PARENT)


def test_a_collector_that_refuses_is_reported_and_fails_no_call(agents, receiver, tmp_path):
    receiver.status = 503
    environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/secret",
        "OTEL_BSP_SCHEDULE_DELAY": 10,
    }
    with Gateway(tmp_path, agents, RUST_LOG="debug", **environment) as gateway:
        gateway.send("count")
        wait_for(lambda: "it answered 503" in gateway.log.read_text(), "the warning")
        assert gateway.send("count")["status"]["state"] == "TASK_STATE_COMPLETED"
    assert "secret" not in gateway.log.read_text()


@pytest.mark.parametrize("log_format", ["text", "JSON"])
def test_the_log_names_a_failed_task_and_its_trace(agents, tmp_path, log_format):
    trace, headers = traced()
    with Gateway(tmp_path, agents, A2A_GATEWAY_LOG_FORMAT=log_format) as gateway:
        task = gateway.send("fail with a secret", headers=headers)["id"]
    log = gateway.log.read_text()
    assert "secret" not in log
    if log_format == "text":
        assert f'dead letter task={task} trace={trace} agent="echo" kind="agent_failed"' in log
    else:
        wanted = {"level": "WARN", "task": task, "trace": trace, "kind": "agent_failed"}
        lines = [json.loads(line) for line in log.splitlines()]
        assert any(wanted.items() <= line.items() for line in lines)

"""Reflection and health, and through reflection, our proto against the official SDK's."""

import grpc
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc
from google.api import field_behavior_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2

from harness.processes import PATIENCE

SERVICE = "lf.a2a.v1.A2AService"


@pytest.fixture
def channel(gateway):
    with grpc.insecure_channel(gateway.address) as channel:
        yield channel


@pytest.fixture(params=["v1", "v1alpha"])
def reflect(request, channel):
    """The two versions of reflection have the same messages under different names."""
    method = channel.stream_stream(
        f"/grpc.reflection.{request.param}.ServerReflection/ServerReflectionInfo",
        reflection_pb2.ServerReflectionRequest.SerializeToString,
        reflection_pb2.ServerReflectionResponse.FromString,
    )

    def reflect(**query):
        [response] = method(iter([reflection_pb2.ServerReflectionRequest(**query)]), PATIENCE)
        assert not response.HasField("error_response"), response
        return response

    return reflect


def load(pool, reflect, **query):
    """Adds a served file to the pool after its imports, as a tool with no proto files must."""
    served = reflect(**query).file_descriptor_response.file_descriptor_proto[0]
    file = FileDescriptorProto.FromString(served)
    for name in file.dependency:
        load(pool, reflect, file_by_filename=name)
    return pool.AddSerializedFile(served)


def facts(file):
    """All that a proto file says about the wire and the JSON, by the full name of each item."""
    found = {}

    def add_enums(enums):
        for enum in enums:
            found[enum.full_name] = {value.name: value.number for value in enum.values}

    def add_messages(messages):
        for message in messages:
            found[message.full_name] = {"map entry": message.GetOptions().map_entry}
            found.update({field.full_name: field_facts(field) for field in message.fields})
            add_enums(message.enum_types)
            add_messages(message.nested_types)

    add_enums(file.enum_types_by_name.values())
    add_messages(file.message_types_by_name.values())
    for service in file.services_by_name.values():
        for rpc in service.methods:
            found[rpc.full_name] = {
                "request": (rpc.input_type.full_name, rpc.client_streaming),
                "response": (rpc.output_type.full_name, rpc.server_streaming),
            }
    return found


def field_facts(field):
    named_type = field.message_type or field.enum_type
    behaviors = field.GetOptions().Extensions[field_behavior_pb2.field_behavior]
    return {
        "number": field.number,
        "type": named_type.full_name if named_type else field.type,
        "repeated": field.is_repeated,
        "presence": field.has_presence,
        "json name": field.json_name,
        "oneof": field.containing_oneof and field.containing_oneof.name,
        "required": field_behavior_pb2.REQUIRED in behaviors,
    }


def test_the_served_proto_matches_the_official_one(reflect):
    served = load(DescriptorPool(), reflect, file_containing_symbol=SERVICE)
    assert facts(served) == facts(a2a_pb2.DESCRIPTOR)


def test_reflection_lists_the_services(reflect):
    services = reflect(list_services="").list_services_response.service
    assert {SERVICE, "grpc.health.v1.Health"} <= {service.name for service in services}


@pytest.mark.parametrize("service", ["", SERVICE])
def test_health_says_serving(channel, service):
    request = health_pb2.HealthCheckRequest(service=service)
    response = health_pb2_grpc.HealthStub(channel).Check(request, timeout=PATIENCE)
    assert response.status == health_pb2.HealthCheckResponse.SERVING


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_channel_may_compress_its_calls(gateway, compression):
    part = {"text": "squeeze " * 1000}
    message = {"message_id": compression.name, "role": "ROLE_USER", "parts": [part]}
    with grpc.insecure_channel(gateway.address, compression=compression) as channel:
        request = a2a_pb2.SendMessageRequest(message=message)
        task = a2a_pb2_grpc.A2AServiceStub(channel).SendMessage(request, timeout=PATIENCE).task
        assert task.artifacts[0].parts[0].text == part["text"]
        check = health_pb2_grpc.HealthStub(channel).Check
        health = check(health_pb2.HealthCheckRequest(), timeout=PATIENCE)
        assert health.status == health_pb2.HealthCheckResponse.SERVING

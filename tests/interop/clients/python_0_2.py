"""The two clients of a2a-sdk 0.2, one for JSON-RPC and one for gRPC."""

from uuid import uuid4

import grpc
import httpx
from a2a import types
from a2a.client import A2ACardResolver, A2AClient, A2AGrpcClient
from a2a.grpc.a2a_pb2_grpc import A2AServiceStub

from clients.driver import drive

OPERATIONS = {
    "send": ("send_message", types.SendMessageRequest),
    "stream": ("send_message_streaming", types.SendStreamingMessageRequest),
    "get": ("get_task", types.GetTaskRequest),
    "cancel": ("cancel_task", types.CancelTaskRequest),
    "set_push": ("set_task_callback", types.SetTaskPushNotificationConfigRequest),
    "get_push": ("get_task_callback", types.GetTaskPushNotificationConfigRequest),
}


class JsonRpcError(Exception):
    """This SDK returns errors as values."""


async def connect(url, binding, _streaming):
    http = httpx.AsyncClient(timeout=None)
    if binding == "JSONRPC":
        return await A2AClient.get_client_from_agent_card_url(http, url)

    # This SDK leaves the choice of an interface to its user, and agent.json offers no gRPC.
    card = await A2ACardResolver(http, url, "/.well-known/agent-card.json").get_agent_card()
    addresses = {card.preferred_transport: card.url}
    addresses |= {entry.transport: entry.url for entry in card.additional_interfaces or []}
    return A2AGrpcClient(A2AServiceStub(grpc.aio.insecure_channel(addresses["GRPC"])), card)


async def perform(client, operation, params):
    method, request_type = OPERATIONS[operation]
    request = request_type(id=str(uuid4()), params=params)
    call = getattr(client, method)(request if isinstance(client, A2AClient) else request.params)
    if operation == "stream":
        async for response in call:
            yield to_json(response)
    else:
        yield to_json(await call)


def to_json(response):
    body = response.model_dump(mode="json", exclude_none=True)
    if "error" in body:
        raise JsonRpcError(body["error"])
    return body.get("result", body)


def classify(error):
    match error:
        case JsonRpcError():
            return error.args[0]["code"]
        case grpc.aio.AioRpcError():
            return error.code().name
    return type(error).__name__


drive(connect, perform, classify)

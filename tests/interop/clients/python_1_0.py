"""The client of a2a-sdk 1.x."""

import grpc
import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from google.protobuf.json_format import MessageToDict, ParseDict

from clients.driver import drive, locate

CALLS = {
    "get": ("get_task", types.GetTaskRequest),
    "list": ("list_tasks", types.ListTasksRequest),
    "cancel": ("cancel_task", types.CancelTaskRequest),
    "set_push": ("create_task_push_notification_config", types.TaskPushNotificationConfig),
    "get_push": ("get_task_push_notification_config", types.GetTaskPushNotificationConfigRequest),
    "list_push": (
        "list_task_push_notification_configs",
        types.ListTaskPushNotificationConfigsRequest,
    ),
    "delete_push": (
        "delete_task_push_notification_config",
        types.DeleteTaskPushNotificationConfigRequest,
    ),
}
STREAMS = {
    "send": ("send_message", types.SendMessageRequest),
    "stream": ("send_message", types.SendMessageRequest),
    "subscribe": ("subscribe", types.SubscribeToTaskRequest),
}


async def connect(url, binding, streaming):
    config = ClientConfig(
        streaming=streaming,
        httpx_client=httpx.AsyncClient(timeout=None),
        grpc_channel_factory=grpc.aio.insecure_channel,
        supported_protocol_bindings=[binding],
    )
    base, card_path = locate(url)
    return await create_client(base, config, relative_card_path=card_path)


async def perform(client, operation, params):
    method, request_type = (CALLS | STREAMS)[operation]
    call = getattr(client, method)(ParseDict(params, request_type()))
    if operation in STREAMS:
        async for event in call:
            yield MessageToDict(event)
    else:
        result = await call
        yield None if result is None else MessageToDict(result)


drive(connect, perform, lambda error: type(error).__name__)

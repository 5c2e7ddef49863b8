"""The client of a2a-sdk 0.3."""

import grpc
import httpx
from a2a import types
from a2a.client import ClientConfig, ClientFactory
from a2a.client.errors import A2AClientHTTPError, A2AClientJSONRPCError

from clients.driver import drive, locate

CALLS = {
    "get": ("get_task", types.TaskQueryParams),
    "cancel": ("cancel_task", types.TaskIdParams),
    "set_push": ("set_task_callback", types.TaskPushNotificationConfig),
    "get_push": ("get_task_callback", types.GetTaskPushNotificationConfigParams),
}


async def connect(url, binding, streaming):
    config = ClientConfig(
        streaming=streaming,
        httpx_client=httpx.AsyncClient(timeout=None),
        grpc_channel_factory=grpc.aio.insecure_channel,
        supported_transports=[binding],
    )
    base, card_path = locate(url)
    return await ClientFactory.connect(base, config, relative_card_path=card_path)


async def perform(client, operation, params):
    if operation in CALLS:
        method, params_type = CALLS[operation]
        yield to_json(await getattr(client, method)(params_type(**params)))
        return

    if operation == "subscribe":
        events = client.resubscribe(types.TaskIdParams(**params))
    else:
        send = types.MessageSendParams(**params)
        events = client.send_message(send.message, configuration=send.configuration)
    async for event in events:
        if isinstance(event, tuple):
            task, update = event
            event = update or task
        yield to_json(event)


def to_json(model):
    return model.model_dump(mode="json", exclude_none=True)


def classify(error):
    match error:
        case A2AClientJSONRPCError():
            return error.error.code
        case A2AClientHTTPError():
            return error.status_code
        case grpc.aio.AioRpcError():
            return error.code().name
    return type(error).__name__


drive(connect, perform, classify)

"""Carries the scenarios' 1.0 JSON to a 0.x client and back.

The conversions are the official SDK's, so they are a check on the gateway's own.
"""

from a2a import types
from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as old
from google.protobuf.json_format import MessageToDict, ParseDict

EVENTS = {
    "task": ("task", old.Task, conversions.to_core_task),
    "message": ("message", old.Message, conversions.to_core_message),
    "status-update": (
        "statusUpdate",
        old.TaskStatusUpdateEvent,
        conversions.to_core_task_status_update_event,
    ),
    "artifact-update": (
        "artifactUpdate",
        old.TaskArtifactUpdateEvent,
        conversions.to_core_task_artifact_update_event,
    ),
}


def write_params(operation, params):
    match operation:
        case "send" | "stream":
            request = ParseDict(params, types.SendMessageRequest())
            model = conversions.to_compat_send_message_request(request, "").params
        case "set_push":
            config = ParseDict(params, types.TaskPushNotificationConfig())
            model = conversions.to_compat_task_push_notification_config(config)
        case "get_push" | "delete_push":
            return {"id": params["taskId"], "pushNotificationConfigId": params["id"]}
        case "list_push":
            return {"id": params["taskId"]}
        case _:
            return params
    return model.model_dump(mode="json", exclude_none=True)


def read_result(operation, result):
    match operation:
        case "send" | "stream" | "subscribe":
            return _read_event(result)
        case "get" | "cancel":
            return _read_event(result)["task"]
        case "set_push" | "get_push":
            return _read_push_config(result)
        case "list_push":
            return {"configs": [_read_push_config(config) for config in result]}
    return result


def infer_append(events):
    """The JavaScript 0.3 client drops `append` on REST and gRPC, even from its own SDK's server.
    Its users can only take a chunk of an artifact that they already hold as appended."""
    held = set()
    for event in events:
        held.update(each["artifactId"] for each in event.get("task", {}).get("artifacts", []))
        if update := event.get("artifactUpdate"):
            update["append"] = update["artifact"]["artifactId"] in held
            held.add(update["artifact"]["artifactId"])
        yield event


def _read_event(event):
    """A status update keeps its `final`, which 1.0 lacks, so that scenarios can check it."""
    name, model, convert = EVENTS[event["kind"]]
    body = MessageToDict(convert(model(**event)))
    if name == "statusUpdate":
        body["final"] = event["final"]
    return {name: body}


def _read_push_config(config):
    model = old.TaskPushNotificationConfig(**config)
    return MessageToDict(conversions.to_core_task_push_notification_config(model))

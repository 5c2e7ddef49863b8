"""AG2 keeps no history, and gives a failure's reason only in an error after the final status."""

from uuid import uuid4

from a2a.server.tasks import TaskUpdater
from a2a.types import Part, Task

from agents.recital import ModelError, recite
from frameworks.stand_ins.sdk_hosting import host


async def execute(context, event_queue):
    ids = {"id": context.task_id, "context_id": context.context_id}
    await event_queue.enqueue_event(Task(status={"state": "TASK_STATE_SUBMITTED"}, **ids))
    updater = TaskUpdater(event_queue, context.task_id, context.context_id)
    await updater.start_work()
    try:
        tokens = recite([context.get_user_input()])
    except ModelError as error:
        await updater.failed()
        raise ModelError(f"Error code: 400 - {error}") from error
    artifact_id = str(uuid4())
    for index, token in enumerate(tokens):
        await updater.add_artifact([Part(text=token)], artifact_id, append=index > 0)
    await updater.complete()


host(execute)

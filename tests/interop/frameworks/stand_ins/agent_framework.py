"""Microsoft's Agent Framework repeats the artifact's metadata with every token."""

from uuid import uuid4

from a2a.helpers import new_task_from_user_message
from a2a.server.tasks import TaskUpdater
from a2a.types import Part

from agents.recital import ModelError, recite
from frameworks.stand_ins.sdk_hosting import host


async def execute(context, event_queue):
    await event_queue.enqueue_event(new_task_from_user_message(context.message))
    updater = TaskUpdater(event_queue, context.task_id, context.context_id)
    await updater.submit()
    await updater.start_work()
    try:
        tokens = recite([context.get_user_input()])
    except ModelError as error:
        await updater.failed(updater.new_agent_message([Part(text=str(error))]))
        return
    artifact_id, metadata = f"chatcmpl-{uuid4().hex}", {"system_fingerprint": None}
    for index, token in enumerate(tokens):
        await updater.add_artifact(
            [Part(text=token)], artifact_id, metadata=metadata, append=index > 0
        )
    await updater.complete()


host(execute)

"""CrewAI's only event is the finished Task, with the answer in its history and as an artifact."""

from a2a.types import InternalError, Task
from a2a.utils import new_agent_text_message, new_text_artifact
from a2a.utils.errors import ServerError

from agents.recital import ModelError, recital
from frameworks.stand_ins.sdk_hosting import host


async def execute(context, event_queue):
    try:
        answer = recital(context.get_user_input())
    except ModelError as error:
        raise ServerError(InternalError(message=f"Task execution failed: {error}")) from error
    reply = new_agent_text_message(answer, context.context_id, context.task_id)
    task = Task(
        id=context.task_id,
        context_id=context.context_id,
        status={"state": "completed"},
        artifacts=[new_text_artifact(f"result_{context.task_id}", answer, None)],
        history=[context.message, reply],
    )
    await event_queue.enqueue_event(task)


host(execute)

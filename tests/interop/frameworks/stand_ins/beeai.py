"""BeeAI's stream holds no Task and no artifact. The answer is the final status's message."""

from collections import defaultdict

from a2a.server.tasks import TaskUpdater
from a2a.utils import new_agent_text_message

from agents.recital import ModelError, recital
from frameworks.stand_ins.sdk_hosting import host

heard = defaultdict(list)


async def execute(context, event_queue):
    updater = TaskUpdater(event_queue, context.task_id, context.context_id)
    await updater.submit()
    await updater.start_work()
    heard[context.context_id].append(context.get_user_input())
    try:
        answer = recital(*heard[context.context_id])
    except ModelError:
        await updater.failed(new_agent_text_message("Chat Model error"))
    else:
        await updater.complete(new_agent_text_message(answer, context.context_id, context.task_id))


host(execute)

"""An executor as a user writes one for the AgentCore SDK, on a2a-sdk 0.3 or 1.x.

It does not catch its model's errors.
"""

from collections import defaultdict

from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.tasks import TaskUpdater

from agents.recital import recite

if hasattr(types, "TextPart"):
    from a2a.types import TextPart
    from a2a.utils import new_task
else:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.types import Part as TextPart


class Reciter(AgentExecutor):
    def __init__(self):
        self.heard = defaultdict(list)

    async def execute(self, context, event_queue):
        task = new_task(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        self.heard[task.context_id].append(context.get_user_input())
        tokens = recite(self.heard[task.context_id])
        for count, token in enumerate(tokens, 1):
            await updater.add_artifact(
                [TextPart(text=token)], "answer", append=count > 1, last_chunk=count == len(tokens)
            )
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

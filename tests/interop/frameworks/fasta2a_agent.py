"""A fasta2a agent whose worker writes only to storage, so its stream never holds the answer."""

from contextlib import asynccontextmanager

from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.storage import InMemoryStorage

from agents.hosting import host_app
from frameworks import recite


class Reciter(Worker):
    async def run_task(self, params):
        text = params["message"]["parts"][0]["text"]
        if text == "fail":
            raise RuntimeError("as told")
        heard = [*(await self.storage.load_context(params["context_id"]) or []), text]
        await self.storage.update_context(params["context_id"], heard)
        if text == "ask":
            await self.storage.update_task(params["id"], "input-required")
        else:
            await self.storage.update_task(params["id"], "completed", self.build_artifacts(heard))

    async def cancel_task(self, params):
        await self.storage.update_task(params["id"], "canceled")

    def build_message_history(self, history):
        return history

    def build_artifacts(self, result):
        return [{"artifact_id": "answer", "parts": [{"text": "".join(recite(result))}]}]


@asynccontextmanager
async def lifespan(app):
    async with app.task_manager, Reciter(broker, storage).run():
        yield


broker, storage = InMemoryBroker(), InMemoryStorage()
host_app(FastA2A(storage=storage, broker=broker, lifespan=lifespan))

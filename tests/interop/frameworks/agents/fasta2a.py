"""A fasta2a agent whose worker writes only to storage, so its stream never holds the answer.

With the argument `default-card` it is not told its address, so the card names localhost:8000.
"""

import sys
from contextlib import asynccontextmanager

from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.storage import InMemoryStorage

from agents.hosting import Site
from agents.recital import recital
from frameworks.serving import serve


class Reciter(Worker):
    async def run_task(self, params):
        text = " ".join(part.get("text", "") for part in params["message"]["parts"])
        heard = [*(await self.storage.load_context(params["context_id"]) or []), text]
        await self.storage.update_context(params["context_id"], heard)
        if text == "ASK":
            await self.storage.update_task(params["id"], "input-required")
        else:
            await self.storage.update_task(params["id"], "completed", self.build_artifacts(heard))

    async def cancel_task(self, params):
        await self.storage.update_task(params["id"], "canceled")

    def build_message_history(self, history):
        return history

    def build_artifacts(self, result):
        return [{"artifact_id": "answer", "parts": [{"text": recital(*result)}]}]


@asynccontextmanager
async def lifespan(app):
    async with app.task_manager, Reciter(broker, storage).run():
        yield


broker, storage = InMemoryBroker(), InMemoryStorage()
site = Site()
address = {} if "default-card" in sys.argv else {"url": site.url}
site.app = FastA2A(storage=storage, broker=broker, lifespan=lifespan, **address)
serve(site)

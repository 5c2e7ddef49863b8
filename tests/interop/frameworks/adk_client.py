"""Google ADK as a client. For each line `[card URL, text...]`, one session says those texts.

It prints `{"turns": [{"text", "error"}, ...]}`: what ADK made of each answer.
"""

import asyncio
import json
import sys

from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner
from google.genai.types import UserContent


async def converse(card, *texts):
    runner = InMemoryRunner(RemoteA2aAgent(name="remote", agent_card=card))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    for text in texts:
        run = runner.run_async(user_id="user", session_id=session.id, new_message=UserContent(text))
        events = [event async for event in run]
        parts = [part for event in events if event.content for part in event.content.parts]
        yield {
            "text": "".join(part.text for part in parts if part.text and not part.thought),
            "error": "".join(event.error_message or "" for event in events),
        }


async def main():
    for line in sys.stdin:
        turns = [turn async for turn in converse(*json.loads(line))]
        print(json.dumps({"turns": turns}), flush=True)


asyncio.run(main())

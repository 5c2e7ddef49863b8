"""Google ADK's `RemoteA2aAgent`, in one session."""

from a2a.client import ClientConfig, ClientFactory
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner
from google.genai.types import UserContent

from frameworks.conversing import serve, turn


async def converse(url, card, streaming, texts):
    factory = ClientFactory(ClientConfig(streaming=True)) if streaming else None
    runner = InMemoryRunner(RemoteA2aAgent("remote", card, a2a_client_factory=factory))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    for text in texts:
        run = runner.run_async(user_id="user", session_id=session.id, new_message=UserContent(text))
        events = [event async for event in run]
        parts = [part for event in events if event.content for part in event.content.parts or []]
        yield turn(
            "".join(part.text for part in parts if part.text and not part.thought),
            "".join(event.error_message or "" for event in events),
        )


serve(converse)

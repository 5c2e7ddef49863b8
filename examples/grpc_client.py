"""Streams a message to an agent over gRPC, with the official SDK, and prints the answer."""

import argparse
import asyncio
import sys
from collections.abc import Iterable

import grpc
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_message_text, new_text_message
from a2a.types import Part, Role, SendMessageRequest, TaskState, TaskStatus
from a2a.utils.errors import A2AError


def show(parts: Iterable[Part]) -> None:
    print("".join(part.text for part in parts), end="", flush=True)


async def ask(url: str, text: str) -> None:
    # The gateway's card gives the gRPC address, and the tenant that names this agent.
    config = ClientConfig(
        supported_protocol_bindings=["GRPC"], grpc_channel_factory=grpc.aio.insecure_channel
    )
    request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))
    status: TaskStatus | None = None
    async with await create_client(url, config) as client:
        async for event in client.send_message(request):
            match event.WhichOneof("payload"):
                case "message":
                    show(event.message.parts)
                case "task":
                    status = event.task.status
                    show(part for artifact in event.task.artifacts for part in artifact.parts)
                case "artifact_update":
                    show(event.artifact_update.artifact.parts)
                case "status_update":
                    status = event.status_update.status

    if status is not None and status.state != TaskState.TASK_STATE_COMPLETED:
        sys.exit(f"{TaskState.Name(status.state)}: {get_message_text(status.message)}")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the agent's URL at the gateway")
    parser.add_argument("text")
    options = parser.parse_args()
    try:
        asyncio.run(ask(options.url, options.text))
    except A2AError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()

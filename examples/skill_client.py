"""Reads an agent's card, picks the skill that fits, and asks for it. Standard library only."""

import argparse
import json
import sys
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]


def fetch(url: str, body: Json | None = None) -> Json:
    data = json.dumps(body).encode() if body else None
    with urlopen(Request(url, data, {"Content-Type": "application/json"})) as response:
        reply: Json = json.load(response)
    return reply


def pick_skill(skills: list[Json], wish: str) -> Json:
    """The skill whose id, name and tags share the most words with the wish."""
    wanted = set(wish.lower().split())

    def shared_words(skill: Json) -> int:
        words = " ".join([skill["id"], skill["name"], *skill.get("tags", [])])
        return len(wanted.intersection(words.lower().split()))

    if not any(map(shared_words, skills)):
        sys.exit(f"no skill fits {wish!r}; the agent has: {', '.join(s['id'] for s in skills)}")
    return max(skills, key=shared_words)


def ask(url: str, wish: str, text: str) -> str:
    card = fetch(f"{url.rstrip('/')}/.well-known/agent-card.json")
    skill = pick_skill(card["skills"], wish)
    print(f"Asking {card['name']}: {skill['name']}", file=sys.stderr)

    # A2A has no field that selects a skill, so the writer looks in the message's metadata.
    parts = [{"type": "text", "text": text}]
    message = {"role": "user", "parts": parts, "metadata": {"skill": skill["id"]}}
    call = {"jsonrpc": "2.0", "id": "1", "method": "message/send", "params": {"message": message}}
    reply = fetch(card["url"], call)
    if "error" in reply:
        sys.exit(f"error: {reply['error']['message']}")
    return "".join(part["text"] for part in reply["result"]["parts"] if part["type"] == "text")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the agent's URL")
    parser.add_argument("wish", help="a few words for the skill that you want")
    parser.add_argument("text")
    options = parser.parse_args()
    try:
        print(ask(options.url, options.wish, options.text))
    except OSError as error:
        sys.exit(f"error: cannot call {options.url}: {error}")


if __name__ == "__main__":
    main()

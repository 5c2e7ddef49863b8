"""Fetches the cards of the agents whose URLs are given, and checks them with a2a-sdk's verifier."""

import asyncio
import sys

import httpx
import jwt
from a2a.client import A2ACardResolver
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier

verify = create_signature_verifier(
    lambda kid, jku: jwt.PyJWKClient(jku).get_signing_key(kid), ["ES256", "EdDSA", "RS256"]
)


def is_valid(card):
    try:
        verify(card)
    except InvalidSignaturesError:
        return False
    return True


async def main():
    for url in sys.argv[1:]:
        for headers in [{"A2A-Version": "1.0"}, {}]:
            async with httpx.AsyncClient(headers=headers, timeout=None) as http:
                card = await A2ACardResolver(http, url).get_agent_card()
            as_served = is_valid(card)
            card.supported_interfaces[0].url = "https://elsewhere.example"
            print(f"served={as_served} changed={is_valid(card)}")


asyncio.run(main())

"""What an official-SDK agent learns of the gateway and of its callers."""

import json
import time
from base64 import urlsafe_b64decode
from urllib.parse import quote_plus

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519

from harness.certificates import Authority, private_pem
from harness.lone import LoneAgent, fronting, post, request, send, told
from harness.oidc import OPAQUE_AUDIENCE, Provider
from harness.processes import PATIENCE
from harness.tasks import answer, message, state

KEYS = '[auth]\nkeys = [{ caller = "ann", key = "key-of-ann" }]\n'
FORWARDING = f'forward_headers = ["X-User-Token"]\n{KEYS}'
ANN = {"X-API-Key": "key-of-ann"}
USER_TOKEN = "the-callers-own-token"
ANN_WITH_TOKEN = {**ANN, "X-User-Token": USER_TOKEN}


@pytest.fixture(scope="module")
def agent():
    with LoneAgent("--require", "x-user-token") as agent:
        yield agent


def decoded(text):
    return urlsafe_b64decode(text + "==")


def test_the_agent_learns_the_true_caller_and_none_of_its_credentials(tmp_path, agent):
    key = ed25519.Ed25519PrivateKey.generate()
    (tmp_path / "signing.pem").write_bytes(private_pem(key))
    settings = f'headers = {{ X-User-Token = "fixed" }}\n{KEYS}[signing]\nkey = "signing.pem"'
    claimed = dict.fromkeys(["A2A-Caller", "A2A_Caller", "A2A-Caller-Token"], "forged")
    with fronting(tmp_path, agent.url, settings) as gateway:
        own = {"Authorization": "Bearer key-of-ann", "X-User-Token": USER_TOKEN, "Cookie": "a=b"}
        headers = told(gateway, "headers", own | claimed)

    assert (headers["a2a-caller"], headers["x-user-token"]) == ("ann", "fixed")
    assert not {"authorization", "cookie"} & set(headers)
    assert "forged" not in headers.values()
    signed, _, signature = headers["a2a-caller-token"].rpartition(".")
    key.public_key().verify(decoded(signature), signed.encode())
    claims = json.loads(decoded(signed.split(".")[1]))
    assert (claims["iss"], claims["sub"], claims["aud"]) == ("a2a-gateway", "ann", "lone")
    assert claims["exp"] - claims["iat"] == 300


def read_until(gateway, task, headers, until):
    deadline = time.monotonic() + PATIENCE
    while not until(task := request(gateway, "GET", f"/tasks/{task['id']}", headers).json()):
        assert state(task) in ("SUBMITTED", "WORKING"), task
        assert time.monotonic() < deadline, task
        time.sleep(0.02)
    return task


def test_only_the_named_headers_are_forwarded(tmp_path, agent):
    with fronting(tmp_path, agent.url, FORWARDING) as gateway:
        headers = told(gateway, "headers", ANN_WITH_TOKEN)
        assert headers["x-user-token"] == USER_TOKEN
        assert "x-api-key" not in headers
        assert post(gateway, message("who"), ANN).status_code == 401


def test_a_forwarded_token_is_not_stored_and_after_a_crash_its_owner_brings_it(tmp_path, agent):
    with fronting(tmp_path, agent.url, FORWARDING) as gateway:
        task = send(gateway, message("hold it"), ANN_WITH_TOKEN, returnImmediately=True)
        read_until(gateway, task, ANN, lambda task: answer(task) == "before ")

    stored = b"".join(file.read_bytes() for file in tmp_path.glob("gateway.db*"))
    assert b"hold it" in stored
    assert USER_TOKEN.encode() not in stored
    with fronting(tmp_path, agent.url, FORWARDING) as gateway:
        send(gateway, message("release it"), ANN_WITH_TOKEN)
        assert state(read_until(gateway, task, ANN, bool)) == "WORKING"
        done = read_until(gateway, task, ANN_WITH_TOKEN, lambda task: state(task) == "COMPLETED")
        assert answer(done) == "before after"


def test_a_private_authority_and_a_client_certificate(tmp_path, monkeypatch):
    authority, stranger = Authority(tmp_path, "ca"), Authority(tmp_path, "other")
    authority.issue("client")
    identity = 'cert = "client.pem"\nkey = "client.pem"\n'
    with LoneAgent("--tls", authority.issue_for_loopback("server"), authority.path) as agent:
        for system_roots, settings, status in [
            (stranger, f'{identity}ca = "ca.pem"', 200),
            (authority, identity, 200),
            (stranger, identity, 503),
            (authority, f'{identity}ca = "other.pem"', 503),
            (authority, "", 503),
        ]:
            monkeypatch.setenv("SSL_CERT_FILE", str(system_roots.path))
            with fronting(tmp_path, agent.url, settings) as gateway:
                reply = post(gateway, message("who"))
            assert reply.status_code == status, (settings, reply.text)


def test_client_credentials_with_a_real_provider_that_revokes_a_token(tmp_path):
    with Provider("gateway", "agent") as provider:
        login = ["agent", quote_plus(provider.secret("agent"))]

        def oauth(secret):
            return f"""
                [agents.lone.oauth]
                token_url = "{provider.token_url}"
                client_id = "gateway"
                client_secret = "{secret}"
                scopes = ["review", "write"]
                params = {{ resource = "{OPAQUE_AUDIENCE}" }}
            """

        def token(gateway):
            return told(gateway, "headers")["authorization"].removeprefix("Bearer ")

        with LoneAgent("--introspect", provider.introspection_url, *login) as agent:
            with fronting(tmp_path, agent.url, oauth(provider.secret("gateway"))) as gateway:
                first = token(gateway)
                assert token(gateway) == first
                facts = provider.post(provider.introspection_url, "agent", token=first).json()
                assert (facts["client_id"], facts["scope"]) == ("gateway", "review write")
                provider.revoke("gateway", first)
                assert token(gateway) != first

            with fronting(tmp_path, agent.url, oauth("not-the-secret")) as gateway:
                reply = post(gateway, message("who"))
            assert reply.status_code == 500
            assert "could not get a token" in reply.text

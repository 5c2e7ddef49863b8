"""The official SDK authenticates from the card alone, with tokens from a real provider."""

import asyncio
import subprocess
import time
import uuid
from contextlib import ExitStack

import grpc
import httpx
import pytest
from a2a import types
from a2a.client import AuthInterceptor, ClientConfig, CredentialService, create_client
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from harness.certificates import Authority, private_pem
from harness.gateway import Gateway
from harness.oidc import AUDIENCE, OPAQUE_AUDIENCE, Provider
from harness.peers import BINDINGS
from harness.processes import PATIENCE, node, python

KEY = "key-of-billing"
TLS = '[tls]\ncert = "server.pem"\nkey = "server.pem"\nclient_ca = "ca.pem"\n'


def credentials(provider):
    return f"""
        [auth]
        api_key_in = ["header:X-Key", "query:key", "cookie:key"]
        keys = [{{ caller = "billing", key = "{KEY}" }}]
        [[auth.jwt]]
        issuer = "{provider.issuer}"
        audience = "{AUDIENCE}"
        token_url = "{provider.token_url}"
        [auth.introspection]
        url = "{provider.introspection_url}"
        client_id = "gateway"
        client_secret = "{provider.secret("gateway")}"
        audience = "{OPAQUE_AUDIENCE}"
        name = "opaque"
    """


def closed_agent(allow):
    """It is never called: a request is refused, or answered from the gateway's store."""
    return f'\n[agents.closed]\nurl = "http://127.0.0.1:1"\nallow = ["{allow}"]\n'


@pytest.fixture(scope="module")
def provider():
    with Provider("billing", "sales", "gateway") as provider:
        yield provider


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("tls"), "ca")
    authority.issue_for_loopback("server")
    return authority


@pytest.fixture(scope="module")
def secure(authority, provider):
    """The demo agent, behind TLS and every scheme at once."""
    with Gateway(authority.folder, {}, "demo", TLS + credentials(provider)) as gateway:
        yield gateway


def list_tasks(gateway, agent, token=None, verify=True):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"{gateway.url(agent)}/tasks"
    return httpx.get(url, headers=headers, verify=verify, timeout=PATIENCE)


class Wallet(CredentialService):
    """Holds a credential for one scheme."""

    def __init__(self, scheme, credential):
        self.held = {scheme: credential}

    async def get_credentials(self, security_scheme_name, context):
        return self.held.get(security_scheme_name)


async def send_as_the_card_says(url, binding, scheme_name, provider, authority):
    headers = {"A2A-Version": "1.0"}
    card_url = f"{url}/.well-known/agent-card.json"
    card = httpx.get(card_url, headers=headers, verify=authority.client_context()).json()
    [scheme] = card["securitySchemes"][scheme_name].values()

    # The SDK sends headers itself. The rest it leaves to its HTTP client and its gRPC channel.
    credential, certificate, options = None, None, {}
    match scheme:
        case {"openIdConnectUrl": discovery}:
            credential = provider.token("billing", httpx.get(discovery).json()["token_endpoint"])
        case {"flows": {"clientCredentials": {"tokenUrl": token_url}}}:
            credential = provider.token("billing", token_url)
        case {"scheme": "bearer"}:
            credential = provider.token("billing", resource=OPAQUE_AUDIENCE)
        case {"location": "header"}:
            credential = KEY
        case {"location": "query", "name": name}:
            options = {"params": {name: KEY}}
        case {"location": "cookie", "name": name}:
            options = {"cookies": {"theme": "dark", name: KEY}}
        case _:
            certificate = authority.issue("client")

    pem = certificate and certificate.read_bytes()
    channel = grpc.ssl_channel_credentials(authority.path.read_bytes(), pem, pem)
    http = httpx.AsyncClient(
        verify=authority.client_context(certificate), timeout=PATIENCE, **options
    )
    config = ClientConfig(
        httpx_client=http,
        grpc_channel_factory=lambda target: grpc.aio.secure_channel(target, channel),
        supported_protocol_bindings=[BINDINGS[binding]],
    )
    interceptors = [AuthInterceptor(Wallet(scheme_name, credential))]
    async with await create_client(url, config, interceptors) as client:
        parts = [types.Part(text="summarize: One thing. Another thing.")]
        message = types.Message(message_id=str(uuid.uuid4()), role="ROLE_USER", parts=parts)
        request = types.SendMessageRequest(message=message)
        events = [event async for event in client.send_message(request)]
        return await client.get_task(types.GetTaskRequest(id=events[0].task.id))


@pytest.mark.parametrize(
    ("scheme", "binding"),
    [
        *[(it, on) for it in ["oidc", "oauth2", "bearer", "apiKey", "mtls"] for on in BINDINGS],
        *[(it, on) for it in ["apiKeyQuery", "apiKeyCookie"] for on in ["jsonrpc", "rest"]],
    ],
)
def test_the_sdk_authenticates_from_the_card(secure, provider, authority, scheme, binding):
    sent = send_as_the_card_says(secure.url("demo"), binding, scheme, provider, authority)
    assert asyncio.run(sent).status.state == types.TaskState.TASK_STATE_COMPLETED


def test_scopes_audiences_and_revocation_count(provider, tmp_path):
    settings = credentials(provider) + closed_agent("scope:review")
    with Gateway(tmp_path, {}, "closed", settings) as gateway:

        def status(token):
            return list_tasks(gateway, "closed", token).status_code

        for audience in [AUDIENCE, OPAQUE_AUDIENCE]:
            assert status(provider.token("sales", resource=audience, scope="write review")) == 200
            assert status(provider.token("sales", resource=audience, scope="write")) == 403
        for audience in ["urn:other", "urn:other:opaque"]:
            assert status(provider.token("sales", resource=audience, scope="review")) == 401
        revoked = provider.token("sales", resource=OPAQUE_AUDIENCE, scope="review")
        provider.revoke("sales", revoked)
        assert status(revoked) == 401


def test_keys_rotate_and_outlast_their_issuer(tmp_path):
    with ExitStack() as stack:
        provider = stack.enter_context(Provider("billing", "sales", "gateway"))
        gateway = stack.enter_context(Gateway(tmp_path, {}, "demo", credentials(provider)))
        token = provider.token("billing")
        message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "summarize: Hi."}]}
        httpx.post(
            f"{gateway.url('demo')}/message:send",
            json={"message": message},
            headers={"Authorization": f"Bearer {token}"},
            timeout=PATIENCE,
        ).raise_for_status()

        for algorithm in ["ES256", "EdDSA", "ES384", "PS256"]:
            provider.rotate(algorithm)
            withdrawn, token = token, provider.token("billing")
            assert list_tasks(gateway, "demo", token).json()["totalSize"] == 1
            assert list_tasks(gateway, "demo", withdrawn).status_code == 401

        unseen, opaque = provider.token("sales"), provider.token("sales", resource=OPAQUE_AUDIENCE)
        provider.rotate()
        with_unseen_key = provider.token("sales")
        provider.__exit__()
        for unverifiable in [with_unseen_key, opaque]:
            assert list_tasks(gateway, "demo", unverifiable).status_code == 503
        assert list_tasks(gateway, "demo", unseen).json()["totalSize"] == 0


def test_a_certificate_names_its_caller(tmp_path):
    authority = Authority(tmp_path, "ca")
    authority.issue_for_loopback("server")
    dns, spiffe = x509.DNSName("a.example"), x509.UniformResourceIdentifier("spiffe://example/a")
    with Gateway(tmp_path, {}, "closed", TLS + closed_agent("cert:b.example")) as gateway:

        def call(certificate):
            return list_tasks(gateway, "closed", verify=authority.client_context(certificate))

        for names, caller in [
            ([dns, spiffe], "cert:spiffe://example/a"),
            ([dns], "cert:a.example"),
            ([], "cert:CN=client,O=Example"),
        ]:
            refusal = call(authority.issue("client", *names))
            assert refusal.status_code == 403
            assert f'"{caller}"' in refusal.json()["error"]["message"]

        allowed = x509.DNSName("b.example")
        assert call(authority.issue("client", allowed)).status_code == 200
        assert call(None).status_code == 401
        with pytest.raises(httpx.TransportError):
            call(authority.issue("expired", allowed, days=-1))
        with pytest.raises(httpx.TransportError):
            call(Authority(tmp_path, "other").issue("foreign", allowed))


def test_certificates_are_reloaded_and_a_broken_one_is_not(tmp_path, capfd):
    old, new = Authority(tmp_path, "ca"), Authority(tmp_path, "new")
    server = old.issue_for_loopback("server")
    with Gateway(tmp_path, {}, "demo", TLS) as gateway:

        def is_trusted_by(authority):
            try:
                url, context = f"{gateway.origin}/healthz", authority.client_context()
                return httpx.get(url, verify=context, timeout=PATIENCE).is_success
            except httpx.ConnectError:
                return False

        deadline = time.monotonic() + PATIENCE
        server.write_text("half a renewal")
        while "keeping the old ones" not in capfd.readouterr().err:
            assert is_trusted_by(old)
            assert time.monotonic() < deadline
            time.sleep(0.1)
        new.issue_for_loopback("server")
        while not is_trusted_by(new):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert not is_trusted_by(old)


@pytest.mark.parametrize(
    "verifier",
    [python("signing", "clients.verify_card"), node("clients/verify_card.mjs")],
    ids=["py10", "js10"],
)
def test_the_sdk_verifies_a_signed_card(provider, tmp_path_factory, verifier):
    cases = [
        (ec.generate_private_key(ec.SECP256R1()), credentials(provider)),
        (ed25519.Ed25519PrivateKey.generate(), ""),
        (rsa.generate_private_key(65537, 2048), credentials(provider)),
    ]
    with ExitStack() as stack:
        urls = []
        for key, settings in cases:
            folder = tmp_path_factory.mktemp("signing")
            (folder / "card.key").write_bytes(private_pem(key))
            gateway = Gateway(folder, {}, "demo", f'signing.key = "card.key"\n{settings}')
            urls.append(stack.enter_context(gateway).url("demo"))
        said = subprocess.check_output([*verifier, *urls], text=True, timeout=PATIENCE)
    assert said.splitlines() == ["served=True changed=False"] * 2 * len(cases)

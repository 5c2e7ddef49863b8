"""Tokens in every algorithm that the manual names, signed by another library than the gateway's."""

import json
import time
from base64 import urlsafe_b64encode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

from harness.gateway import Gateway
from harness.processes import PATIENCE

RSA, WEAK_RSA = rsa.generate_private_key(65537, 2048), rsa.generate_private_key(65537, 1024)
EDWARDS = ed25519.Ed25519PrivateKey.generate()
CURVES = {"ES256": ec.SECP256R1(), "ES384": ec.SECP384R1(), "ES512": ec.SECP521R1()}


def text(data):
    return urlsafe_b64encode(data).rstrip(b"=").decode()


def public(key, padded=0):
    if key is EDWARDS:
        return {"kty": "OKP", "crv": "Ed25519", "x": text(key.public_key().public_bytes_raw())}
    numbers, size = key.public_key().public_numbers(), (key.key_size + 7) // 8
    if isinstance(key, rsa.RSAPrivateKey):
        return {"kty": "RSA", "n": text(numbers.n.to_bytes(size + padded)), "e": "AQAB"}
    x, y = (text(number.to_bytes(size)) for number in (numbers.x, numbers.y))
    return {"kty": "EC", "crv": f"P-{key.key_size}", "x": x, "y": y}


def sign(key, algorithm, data):
    if key is EDWARDS:
        return key.sign(data)
    digest = getattr(hashes, f"SHA{algorithm[2:]}")()
    if algorithm in CURVES:
        halves = utils.decode_dss_signature(key.sign(data, ec.ECDSA(digest)))
        return b"".join(half.to_bytes((key.key_size + 7) // 8) for half in halves)
    pss = padding.PSS(padding.MGF1(digest), digest.digest_size)
    return key.sign(data, pss if algorithm.startswith("PS") else padding.PKCS1v15(), digest)


KEYS = {f"{scheme}{bits}": RSA for scheme in ["RS", "PS"] for bits in [256, 384, 512]}
KEYS |= {name: ec.generate_private_key(curve) for name, curve in CURVES.items()}
KEYS |= {"EdDSA": EDWARDS, "Ed25519": EDWARDS}
PUBLISHED = {name: public(key) for name, key in KEYS.items()} | {
    "signed-modulus": public(RSA, padded=1),
    "weak": public(WEAK_RSA),
    "for-encryption": public(RSA) | {"use": "enc"},
    "for-pss": public(RSA) | {"alg": "PS256"},
}


@pytest.fixture(scope="module")
def status(tmp_path_factory):
    """Gives the status of a call whose token is signed as its arguments say."""
    folder = tmp_path_factory.mktemp("issuer")
    keys = [key | {"kid": name} for name, key in PUBLISHED.items()]
    (folder / "keys").write_text(json.dumps({"keys": keys}))
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        issuer = f"http://127.0.0.1:{server.server_port}"
        jwt = f"issuer = '{issuer}', jwks_url = '{issuer}/keys', audience = 'a2a'"

        def call(key, algorithm, kid, forge=b""):
            claims = {"iss": issuer, "aud": "a2a", "sub": "ann", "exp": time.time() + 600}
            parts = [{"alg": algorithm, "kid": kid}, claims]
            signed = ".".join(text(json.dumps(part).encode()) for part in parts)
            token = f"{signed}.{text(sign(key, algorithm, signed.encode() + forge))}"
            headers = {"Authorization": f"Bearer {token}"}
            return httpx.get(f"{url}/tasks", headers=headers, timeout=PATIENCE).status_code

        with Gateway(folder, {}, "demo", f"auth.jwt = [{{ {jwt} }}]") as gateway:
            url = gateway.url("demo")
            yield call
        server.shutdown()


@pytest.mark.parametrize("algorithm", KEYS)
def test_only_a_true_signature_is_taken(status, algorithm):
    assert status(KEYS[algorithm], algorithm, algorithm) == 200
    assert status(KEYS[algorithm], algorithm, algorithm, forge=b"x") == 401


def test_a_key_serves_only_as_it_was_published(status):
    assert status(RSA, "RS256", "signed-modulus") == 200
    assert status(RSA, "PS256", "for-pss") == 200
    assert status(RSA, "RS256", "for-pss") == 401
    assert status(RSA, "RS256", "for-encryption") == 401
    assert status(WEAK_RSA, "RS256", "weak") == 401
    assert status(KEYS["ES256"], "ES384", "ES256") == 401

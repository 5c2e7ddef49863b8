"""What a gateway makes of its database's URL, certificate and schema when it starts."""

import socket
import subprocess

import pytest

from harness.cluster import Cluster, refusal
from harness.postgres import PASSWORD, Postgres


def test_a_wrong_url_password_or_database_is_named_without_the_password(postgres):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        for url, words in [
            (postgres.url("postgres", password="not-sesame"), "password authentication failed"),
            (postgres.url("missing"), 'database "missing" does not exist'),
            (f"postgresql://me:sesame@{nowhere}/x", f"me@{nowhere}/x: error connecting"),
            (postgres.url("postgres") + "?colour=red", "unknown option `colour`"),
            (postgres.url("postgres") + "?sslmode=require", "not support TLS; name the"),
        ]:
            said = refusal(url)
            assert words in said
            assert "sesame" not in said


def test_nodes_set_up_a_database_together_and_refuse_a_newer_one(cluster, postgres, database):
    assert all(node.is_ready() for node in cluster.nodes(5))
    postgres.sql(database, "UPDATE a2a_gateway.format SET version = 99")
    assert "newer version of the gateway (format 99" in refusal(postgres.url(database))
    assert postgres.sql(database, "SELECT version FROM a2a_gateway.format") == "99"


def test_a_user_who_only_owns_the_schema_will_do(tmp_path, postgres, database, witness):
    postgres.sql(database, f"CREATE ROLE modest LOGIN PASSWORD '{PASSWORD}'")
    postgres.sql(database, "CREATE SCHEMA a2a_gateway AUTHORIZATION modest")
    url = postgres.url(database).replace("//gateway:", "//modest:")
    with Cluster(tmp_path, url, witness) as cluster:
        assert cluster.nodes(1)[0].call("GET", "/tasks")["totalSize"] == 0


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Two authorities, and a certificate from the first for the name `localhost` alone."""
    folder = tmp_path_factory.mktemp("certificates")

    def issue(name, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command = ["openssl", "req", "-x509", *key, *files, *more]
        subprocess.run(command, check=True, cwd=folder, capture_output=True)

    issue("ours")
    issue("theirs")
    use = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    issue("server", "-CA", "ours.pem", "-CAkey", "ours.key", *use)
    return folder


@pytest.fixture(scope="module")
def tls_only(certificates):
    postgres = Postgres(ssl="on")
    for setting, name in [("ssl_cert_file", "server.pem"), ("ssl_key_file", "server.key")]:
        postgres.settings[setting] = postgres.write(name, (certificates / name).read_text())
    rule = "hostssl all all 127.0.0.1/32 scram-sha-256"
    postgres.settings["hba_file"] = postgres.write("hba.conf", rule)
    with postgres:
        yield postgres


@pytest.mark.parametrize(
    ("host", "query", "complaint"),
    [
        ("127.0.0.1", "", None),
        ("127.0.0.1", "sslmode=disable", "no encryption"),
        ("127.0.0.1", "sslmode=require&channel_binding=require", None),
        ("127.0.0.1", "sslmode=require&sslrootcert={}/theirs.pem", "UnknownIssuer"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert={}/ours.pem", None),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert={}/theirs.pem", "UnknownIssuer"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert={}/ours.pem", "not valid for name"),
        ("localhost", "sslmode=verify-full&sslrootcert={}/ours.pem", None),
        ("localhost", "sslmode=verify-full&sslrootcert={}/absent.pem", "absent.pem"),
        ("localhost", "sslmode=verify-full", "UnknownIssuer"),
    ],
)
def test_tls_is_as_the_url_asks(tmp_path, tls_only, certificates, witness, host, query, complaint):
    url = f"{tls_only.url('postgres', host=host)}?{query.format(certificates)}"
    if complaint:
        assert complaint in refusal(url)
    else:
        with Cluster(tmp_path, url, witness) as cluster:
            assert cluster.nodes(1)[0].is_ready()

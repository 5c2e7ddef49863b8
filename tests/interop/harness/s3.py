"""SeaweedFS as an S3 server on loopback, and a client that looks into its bucket."""

import hashlib
import hmac
import json
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from typing import Self
from urllib.parse import quote
from xml.etree import ElementTree

from harness.processes import PATIENCE, TOOLS, free_port, wait_for

ACCESS_KEY, SECRET_KEY, REGION = "gateway", "open-sesame", "us-east-1"
BUCKET = "files"


class S3:
    """One bucket. `stop` and `start` act on the S3 server, and its storage keeps the objects.

    They are separate processes, since the storage takes no writes for 15 s after it starts.
    Call `wait_until_it_takes_writes` before using it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        services = ("master", "volume", "filer", "s3")
        self.ports = {name: (free_port(), free_port()) for name in services}
        self.address = f"127.0.0.1:{self.ports['s3'][0]}"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "gateway", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        try:
            self._start_storage()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.kill()
            process.wait()
        # SeaweedFS has no setting for where these go, and leaves them when it is killed.
        for name, (_, grpc_port) in self.ports.items():
            Path(tempfile.gettempdir(), f"seaweedfs-{name}-grpc-{grpc_port}.sock").unlink(True)

    @property
    def environment(self) -> dict[str, str]:
        """With keys of its own, a gateway never asks a cloud's metadata address for any."""
        return {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT": f"http://{self.address}",
            "AWS_ALLOW_HTTP": "true",
        }

    def start(self) -> None:
        port, grpc_port = self.ports["s3"]
        filer = "127.0.0.1:{}.{}".format(*self.ports["filer"])
        settings = {"port": port, "port.grpc": grpc_port, "port.iceberg": 0, "filer": filer}
        self._run("s3", settings | {"config": "s3.json", "localSocket": "s3.sock"})

    def wait_until_it_takes_writes(self) -> None:
        def takes_writes() -> bool:
            for process in self.processes.values():
                assert process.poll() is None, (self.folder / "log").read_text()[-2000:]
            with suppress(ConnectionError):
                self._request("PUT", "")
                # The very first write is let through even while the storage warms up.
                return all(self._request("PUT", "/ready", body=b"yes")[0] == 200 for _ in range(2))
            return False

        wait_for(takes_writes, "SeaweedFS")

    def stop(self) -> None:
        self.processes["s3"].kill()
        self.processes["s3"].wait()

    def _start_storage(self) -> None:
        settings: dict[str, object] = {
            "dir": ".",
            "ip": "127.0.0.1",
            "master.telemetry": "false",
            # A master that has no peers serves at once, with no election.
            "master.peers": "none",
            "volume.minFreeSpace": 0,
            "filer": "true",
            "filer.localSocket": "filer.sock",
        }
        for name in ("master", "volume", "filer"):
            settings[f"{name}.port"], settings[f"{name}.port.grpc"] = self.ports[name]
        self._run("server", settings)

    def _run(self, program: str, settings: Mapping[str, object]) -> None:
        flags = [f"-{name}={value}" for name, value in settings.items()]
        weed = TOOLS / "servers/seaweedfs/weed"
        # It gets none of the developer's variables. Making a second volume would take 15 s.
        environment = {"HOME": ".", "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        with (self.folder / "log").open("ab") as log:
            self.processes[program] = subprocess.Popen(
                [weed, "-logtostderr", program, "-ip.bind=127.0.0.1", *flags],
                cwd=self.folder,
                env=environment,
                stdout=log,
                stderr=log,
            )

    def put(self, key: str, content: bytes) -> None:
        status, reply = self._request("PUT", f"/{key}", body=content)
        assert status == 200, reply

    def get(self, key: str) -> bytes:
        status, content = self._request("GET", f"/{key}")
        assert status == 200, content
        return content

    def sizes(self, prefix: str) -> dict[str, int]:
        """The size of each object below the prefix, by the rest of its key."""
        status, reply = self._request("GET", "", f"list-type=2&prefix={quote(prefix, safe='')}")
        assert status == 200, reply
        listing = ElementTree.fromstring(reply)
        assert listing.findtext("{*}IsTruncated") == "false"
        return {
            entry.findtext("{*}Key", "").removeprefix(prefix): int(entry.findtext("{*}Size", ""))
            for entry in listing.iterfind("{*}Contents")
        }

    def _request(
        self, method: str, key: str, query: str = "", body: bytes = b""
    ) -> tuple[int, bytes]:
        """Sends a request with AWS Signature Version 4."""
        path, time = f"/{BUCKET}{key}", datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": self.address, "x-amz-content-sha256": digest, "x-amz-date": time}
        names, scope = ";".join(headers), f"{time[:8]}/{REGION}/s3/aws4_request"
        lines = [f"{name}:{value}" for name, value in headers.items()]
        canonical = "\n".join([method, path, query, *lines, "", names, digest])
        signed = ["AWS4-HMAC-SHA256", time, scope, hashlib.sha256(canonical.encode()).hexdigest()]
        signature = f"AWS4{SECRET_KEY}".encode()
        for text in [*scope.split("/"), "\n".join(signed)]:
            signature = hmac.digest(signature, text.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, "
            f"SignedHeaders={names}, Signature={signature.hex()}"
        )
        with closing(HTTPConnection(self.address, timeout=PATIENCE)) as connection:
            connection.request(method, f"{path}?{query}" if query else path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

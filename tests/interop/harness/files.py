"""Files for messages, and the places in which a gateway keeps their bytes."""

import base64
import hashlib
import random
from pathlib import Path
from typing import Any

from harness.databases import Store
from harness.s3 import BUCKET, S3

KIB, MIB = 1 << 10, 1 << 20


def content_of(size: int, seed: object = 0) -> bytes:
    return random.Random(str(seed)).randbytes(size)


def raw_part(content: bytes, **fields: str) -> dict[str, str]:
    return {"raw": base64.b64encode(content).decode(), **fields}


def digest(content: bytes) -> str:
    """Tests compare these, since a report of the difference between two files has no end."""
    return f"{len(content)} bytes, {hashlib.sha256(content).hexdigest()[:16]}"


def digests(holders: list[dict[str, Any]]) -> list[str]:
    """Those of the raw parts in messages or artifacts."""
    parts = [part for holder in holders for part in holder["parts"] if "raw" in part]
    return [digest(base64.b64decode(part["raw"])) for part in parts]


class InStore:
    """Each place has the `settings` that choose it, and can tell how many bytes it holds."""

    piece_size = 256 * KIB

    def __init__(self, store: Store) -> None:
        self.store = store
        self.settings: list[str] = []

    def size(self) -> int:
        return self.store.number("SELECT coalesce(sum(length(bytes)), 0) FROM pieces")


class InFolder:
    piece_size = 4 * MIB

    def __init__(self, folder: Path) -> None:
        self.folder, self.location = folder, str(folder)
        self.settings = [f"files = '{folder}'"]

    def names(self) -> set[str]:
        return {path.name for path in self.folder.iterdir()}

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.iterdir())

    def put(self, name: str, content: bytes) -> None:
        (self.folder / name).write_bytes(content)

    def get(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()


class InBucket:
    piece_size = 4 * MIB

    def __init__(self, s3: S3, prefix: str) -> None:
        self.s3, self.prefix, self.location = s3, f"{prefix}/", f"s3://{BUCKET}/{prefix}"
        self.settings = [f"files = '{self.location}'"]

    def names(self) -> set[str]:
        return set(self.s3.sizes(self.prefix))

    def size(self) -> int:
        return sum(self.s3.sizes(self.prefix).values())

    def put(self, name: str, content: bytes) -> None:
        self.s3.put(self.prefix + name, content)

    def get(self, name: str) -> bytes:
        return self.s3.get(self.prefix + name)

"""Measures the store: its memory, disk, read rate and upgrade time. It needs Linux, for /proc."""

import sys
from pathlib import Path

# The interoperability suite's harness runs PostgreSQL.
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/interop"))

"""Runs scenarios against a gateway's binary, and prints a Markdown table for each.

    .tools/sdk-1.0/bin/python -m benches.store target/release/a2a-gateway [SCENARIO...]

The exit code is 1 if a goal is missed or an answer does not come whole.
"""

import argparse
import asyncio
import resource
import sys
from pathlib import Path

from harness.processes import prepare_environment

from . import console, disk, distant, files, peaks, retention, running, upgrade
from .report import Options, print_table

SCENARIOS = {
    "running": running.cases,
    "disk": disk.cases,
    "peaks": peaks.cases,
    "files": files.cases,
    "distant": distant.cases,
    "retention": retention.cases,
    "console": console.cases,
    "upgrade": upgrade.cases,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benches.store",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("gateway", type=Path, help="the binary to measure")
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; by default all")
    parser.add_argument("--old-gateway", type=Path, help="a format 1 binary, which upgrade needs")
    parser.add_argument("--only", default="", help="keeps the rows whose name contains this")
    parser.add_argument("--scale", type=int, choices=[1, 10], help="runs one of the two sizes")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if "upgrade" in arguments.scenarios and not arguments.old_gateway:
        parser.error("upgrade needs --old-gateway")

    prepare_environment()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    options = Options(arguments.gateway, arguments.old_gateway)
    scales = [arguments.scale] if arguments.scale else [1, 10]
    passed = True
    for name in arguments.scenarios or SCENARIOS:
        if cases := [case for case in SCENARIOS[name](options) if arguments.only in case.name]:
            passed &= asyncio.run(print_table(name, cases, scales))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

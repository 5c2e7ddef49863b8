"""What a scenario is made of, and how its figures are printed."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

KIB, MIB = 1 << 10, 1 << 20
MEASUREMENT_TIMEOUT = 900  # seconds


class Options(NamedTuple):
    gateway: Path
    old_gateway: Path | None


class Figure(NamedTuple):
    text: str
    meets_goal: bool = True


class Case(NamedTuple):
    """A row of a table. `measure` takes the scale: 1 for the usual size, or 10."""

    name: str
    goal: str
    measure: Callable[[int], Awaitable[Figure]]


async def print_table(title: str, cases: list[Case], scales: list[int]) -> bool:
    """Prints each row as soon as it is measured, and says whether all met their goals."""
    columns = ["usual size" if scale == 1 else "ten times" for scale in scales]
    print_row(title, *columns, "goal")
    print("|---" * (len(columns) + 2) + "|")
    passed = True
    for case in cases:
        figures = [await measure(case, scale) for scale in scales]
        print_row(case.name, *(figure.text for figure in figures), case.goal)
        passed &= all(figure.meets_goal for figure in figures)
    print()
    return passed


async def measure(case: Case, scale: int) -> Figure:
    try:
        async with asyncio.timeout(MEASUREMENT_TIMEOUT):
            figure = await case.measure(scale)
    except Exception:
        traceback.print_exc()
        return Figure("**failed**", meets_goal=False)
    return figure if figure.meets_goal else figure._replace(text=f"{figure.text}, **missed**")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)

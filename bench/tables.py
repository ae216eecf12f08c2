"""Prints measurements against their goals."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from statistics import median

import suite


class Table:
    """Prints rows of Markdown as they are measured, and counts those that miss a goal."""

    def __init__(self, *columns: str) -> None:
        self.misses = 0
        print("\n| " + " | ".join([*columns, "Misses"]) + " |\n" + "|---" * (len(columns) + 1) + "|", flush=True)

    def row(self, *cells: object, **goals: bool) -> None:
        missed = [name for name, is_met in goals.items() if not is_met]
        self.misses += bool(missed)
        print("| " + " | ".join([*map(str, cells), ", ".join(missed)]) + " |", flush=True)


def with_range(ratios: Sequence[float]) -> str:
    return f"{median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})"


def require_right(label: str, got: Sequence[suite.Array], want: Sequence[suite.Array]) -> None:
    if (error := suite.error(got, want)) > 1:
        sys.exit(f"WRONG RESULT: {label} is off by {error:.3g} times the tolerance")

"""The side tables that can be shown on a graph. One that needs only the program is found by being listed here."""

from typing import Any

from graphtool.analyses.cost.overlay import Costs
from graphtool.analyses.dtype import Dtypes
from graphtool.analyses.memory.overlay import Memory
from graphtool.analyses.overlay import Overlay
from graphtool.analyses.sharding.overlay import Shardings
from graphtool.analyses.time.overlay import Times
from graphtool.program.program import Program

OVERLAYS: tuple[type[Overlay[Any]], ...] = (Costs, Times, Memory, Shardings, Dtypes)
COLOURINGS = ("kind", *(colouring for each in OVERLAYS for colouring in each.colourings))


def overlays_of(program: Program) -> list[Overlay[Any]]:
    overlays: list[Overlay[Any]] = [program.overlay(each) for each in OVERLAYS]
    if program.module.report.values is not None:
        # Only `values` runs a graph, so this is no choice of --color-by.
        from graphtool.analyses.values import Values

        overlays.insert(0, program.overlay(Values))
    return overlays


def overlay_for(program: Program, colouring: str) -> Overlay[Any] | None:
    """None for `kind`, which is every box's own colour."""
    return next((each for each in overlays_of(program) if colouring in each.colourings), None)

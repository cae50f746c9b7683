"""The overlays that a page can switch between. Each gives every item a look, and perhaps more lines."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphtool.analyses.overlays import overlays_of
from graphtool.program.flow import Op
from graphtool.program.invocations import Invocation
from graphtool.renderers.page.sharing import Shared
from graphtool.renderers.picture import measure
from graphtool.renderers.picture import style as looks
from graphtool.views.colourings import shading_for
from graphtool.views.model import Box, Emphasis, Span

_PADDING = 18


class _Face(NamedTuple):
    look: looks.Look
    lines: tuple[int, ...]
    width: int
    """That those lines need."""


def held_colourings(start: Invocation, wanted: str) -> list[str]:
    """The wanted one, and those that have something to show."""
    report = start.program.module.report
    lacking = {"time": not report.timing, "sharding": not (report.placement and report.placement.values)}
    held = [name for each in overlays_of(start.program) for name in each.colourings if not lacking.get(name)]
    return list(dict.fromkeys(["kind", *held, wanted]))


def colouring_data(
    name: str, start: Invocation, boxes: Sequence[tuple[Box, Sequence[Op]]], shared: Shared
) -> dict[str, Any]:
    shading = shading_for(start, name)
    faces = []
    for plain, ops in boxes:
        box = shading.of_box(plain, ops) if shading else plain
        more = box.lines[len(plain.lines) :]
        width = max((round(measure.line_width(line, looks.SMALL_POINTS)) + _PADDING for line in more), default=0)
        lines = tuple(shared.line(line, looks.SMALL_POINTS, box.is_dead) for line in more)
        faces.append(shared(_Face(looks.box_look(box), lines, width)))
    legend = [*shading.legend, *(Span(f"  {note}", Emphasis.FAINT) for note in shading.notes)] if shading else []
    words = [{"text": text, "colour": looks.text_colour(emphasis, False)} for text, emphasis in legend]
    return {"name": name, "faces": faces, "legend": words}

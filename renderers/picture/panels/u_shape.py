"""Bend a spine whose skips lie one inside another into a U, so that the skips run straight across it."""

import itertools

from graphtool.renderers.picture.layout import Point
from graphtool.renderers.picture.panels.sketch import Bounds, PanelGraph, PanelLayout
from graphtool.views.model import Edge

_GAP, _BETWEEN = 20.0, 64.0
_FEWEST_SKIPS = 2


def as_u(graph: PanelGraph) -> PanelLayout | None:
    """For a connected graph. None where it has any other shape."""
    spine = graph.spine()
    place = {name: position for position, name in enumerate(spine)}
    if len(spine) < len(graph.sizes):
        return None
    spans = [(place[edge.source], place[edge.target]) for edge in graph.edges]
    skips = sorted((span for span in spans if span[1] - span[0] > 1), key=lambda span: (span[0], -span[1]))
    if not skips or any(after[1] > before[1] for before, after in itertools.pairwise(skips)):
        return None
    level: list[tuple[int, int]] = []
    for start, end in skips:
        if not level or (start > level[-1][0] and end < level[-1][1]):
            level.append((start, end))
    # One skip round another is also a residual block with a gate in it.
    if len(level) < _FEWEST_SKIPS + (1 if spine[skips[0][1]] in graph.round_boxes else 0):
        return None
    boxes = _placed(graph, _rows(spine, level, skips[-1]))
    lines = {edge: _line(edge, boxes, place) for edge in graph.edges}
    labels = {}
    for edge, (width, height) in graph.label_sizes.items():
        if edge in lines and place[edge.target] == place[edge.source] + 1:
            (x, first_y), (next_x, next_y) = lines[edge][:2]
            if next_x == x:
                # On the inside of the U.
                way = 1 if next_y > first_y else -1
                labels[edge] = Bounds(x + way * (5 + width / 2), first_y + 8 * way, width, height)
    return PanelLayout(boxes, lines, labels)


_Row = tuple[str, str, str]
"""The names on the way down, at the bottom, and on the way up."""


def _rows(spine: list[str], level: list[tuple[int, int]], innermost: tuple[int, int]) -> list[_Row]:
    middle = (innermost[0] + innermost[1]) // 2
    rows: list[_Row] = []
    down, up = 0, len(spine) - 1
    for start, end in [*level, (middle, middle)]:
        left, right = spine[down:start], spine[up:end:-1]
        if not rows:
            # The two ends stand on their skip, and do not hang from the top.
            height = max(len(left), len(right))
            left, right = ([""] * (height - len(each)) + each for each in (left, right))
        rows += [(one, "", other) for one, other in itertools.zip_longest(left, right, fillvalue="")]
        rows.append((spine[start], "", spine[end]) if start != end else ("", spine[start], ""))
        down, up = start + 1, end - 1
    return rows


def _placed(graph: PanelGraph, rows: list[_Row]) -> dict[str, Bounds]:
    left, middle, right = (max(graph.sizes[name][0] for name in column if name) for column in zip(*rows, strict=True))
    apart = max((left + right) / 2 + _BETWEEN, middle + 2 * _GAP)
    boxes, top = {}, 0.0
    for row in rows:
        height = max(graph.sizes[name][1] for name in row if name)
        for name, x in zip(row, (0, apart / 2, apart), strict=True):
            if name:
                boxes[name] = Bounds(x, top + height / 2, *graph.sizes[name])
        top += height + _GAP
    return boxes


def _line(edge: Edge, boxes: dict[str, Bounds], place: dict[str, int]) -> list[Point]:
    source, target = boxes[edge.source], boxes[edge.target]
    if place[edge.target] > place[edge.source] + 1:
        return [(source.right, source.y), (target.left, target.y + max(-6, min(6, source.y - target.y)))]
    if source.x == target.x:
        return (
            [(source.x, source.bottom), (target.x, target.top)]
            if source.y < target.y
            else [(source.x, source.top), (target.x, target.bottom)]
        )
    if source.y < target.y:
        return [(source.x, source.bottom), (source.x, target.y), (target.left, target.y)]
    return [(source.right, source.y), (target.x, source.y), (target.x, target.bottom)]

"""Cut a very large view into sheets that are laid out alone, one below the other.

dot's time grows much faster than its graph: 3,800 boxes in nested clusters do not finish in a minute.
"""

from collections.abc import Sequence

from graphtool.views.model import Box, Cluster, Emphasis, Span, View, boxes_in

_SHEET_BOXES = 150

_Part = Box | Cluster


def cut_into_sheets(view: View) -> View:
    sheets = _packed(view.parts)
    return view._replace(parts=tuple(part for sheet in sheets for part in sheet), sheets=tuple(map(len, sheets)))


def _packed(parts: Sequence[_Part]) -> list[list[_Part]]:
    sheets: list[list[_Part]] = [[]]
    filled = 0
    for part in parts:
        for piece in _pieces(part):
            size = len(boxes_in([piece]))
            if sheets[-1] and filled + size > _SHEET_BOXES:
                sheets.append([])
                filled = 0
            sheets[-1].append(piece)
            filled += size
    return sheets


def _pieces(part: _Part) -> list[_Part]:
    if isinstance(part, Box) or len(boxes_in([part])) <= _SHEET_BOXES:
        return [part]
    first, *rest = _packed(part.parts)
    title = (*part.title, Span("  continued", Emphasis.FAINT))
    more = (part._replace(id=f"{part.id}_{number}", title=title, parts=tuple(each)) for number, each in enumerate(rest))
    return [part._replace(parts=tuple(first)), *more]

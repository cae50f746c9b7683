"""Thin out the edges that would turn a picture into a hairball, or take the layout minutes."""

from collections import Counter
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter

from graphtool.errors import count
from graphtool.program.flow import INPUT
from graphtool.program.phases import BACKWARD, FORWARD, UPDATE
from graphtool.views.model import Box, Cluster, Edge, EdgeKind, Emphasis, Span, View, boxes_in
from graphtool.views.sheets import cut_into_sheets

_MAX_EDGES_BETWEEN_PHASES = 4
_MAX_FAN = 3
_MAX_READERS = 6
_MANY_BOXES = 300
_MAX_STUBS = 4


def tidy_edges(view: View) -> View:
    if len(view.boxes()) > _MANY_BOXES:
        view = cut_into_sheets(view)
        sheet_of = {box.id: number for number, sheet in enumerate(view.each_sheet()) for box in sheet.boxes()}
        return _stub(view, lambda edge: sheet_of[edge.source] != sheet_of[edge.target])
    if not any(box.is_folded and box.kind != "hidden" for box in view.boxes()):
        return view
    view = _bundle_fans(_bundle_between_phases(view))
    readers = Counter(edge.source for edge in view.edges)
    # A loop's counter or a mask may be read by every box. A carry that is, is still the main flow.
    hubs = {box.id for box in view.boxes() if readers[box.id] > _MAX_READERS and (box.is_folded or box.is_scalar)}
    return _stub(view, lambda edge: edge.source in hubs and edge.kind == EdgeKind.DATA)


def _bundle_fans(view: View) -> View:
    """Many edges between one box and the boxes of a cluster that it is not in become one edge to the cluster."""
    edges = list(view.edges)
    # An input's edge always reaches the box that reads it.
    inputs = {box.id for box in view.boxes() if box.kind == INPUT}
    for cluster in reversed(view.clusters()):
        inside = {box.id for box in boxes_in(cluster.parts)}
        fans: dict[tuple[str, bool], list[Edge]] = {}
        for edge in edges:
            enters = edge.target in inside
            if enters != (edge.source in inside) and edge.kind != EdgeKind.BACK and edge.source not in inputs:
                fans.setdefault((edge.source if enters else edge.target, enters), []).append(edge)
        for (_, enters), fan in fans.items():
            if len(fan) > _MAX_FAN:
                bundled = set(fan)
                edges = [edge for edge in edges if edge not in bundled]
                one = (
                    fan[0]._replace(target_cluster=cluster.id)
                    if enters
                    else fan[-1]._replace(source_cluster=cluster.id)
                )
                edges.append(one._replace(label=count(len(fan), "edge"), result=""))
    return view._replace(edges=tuple(edges))


def _bundle_between_phases(view: View) -> View:
    """Forty saved values from the forward pass to the backward become one edge between the two."""
    ranks = _ranks(view)
    order = {box.id: position for position, box in enumerate(view.boxes())}
    phases = {name: name for name in order}
    for phase in view.clusters():
        if phase.kind in (FORWARD, BACKWARD, UPDATE):
            phases |= {box.id: phase.id for box in boxes_in(phase.parts)}
    crossing: dict[tuple[str, str], list[Edge]] = {}
    for edge in view.edges:
        crossing.setdefault((phases[edge.source], phases[edge.target]), []).append(edge)
    edges: list[Edge] = []
    for (source, target), bundle in crossing.items():
        if source == target or len(bundle) <= _MAX_EDGES_BETWEEN_PHASES:
            edges += bundle
            continue
        # From the end of one phase to the start of the next, so that they are laid out in that order.
        last = max((name for name in order if phases[name] == source), key=ranks.__getitem__)
        first = min((name for name in order if phases[name] == target), key=order.__getitem__)
        is_saved = any(edge.kind == EdgeKind.SAVED for edge in bundle)
        kind, label = (EdgeKind.SAVED, "saved values") if is_saved else (EdgeKind.DATA, count(len(bundle), "edge"))
        edges.append(
            Edge(last, first, kind, label, "" if source == last else source, "" if target == first else target)
        )
    return view._replace(edges=tuple(edges))


def _stub(view: View, is_too_much: Callable[[Edge], bool]) -> View:
    """Write an edge as a number that both of its boxes show."""
    numbers: dict[str, int] = {}
    arriving: dict[str, list[str]] = {}
    results: dict[str, list[str]] = {}
    kept = []
    for edge in view.edges:
        if edge.source_cluster or edge.target_cluster or not is_too_much(edge):
            kept.append(edge)
        else:
            number = numbers.setdefault(edge.source, len(numbers) + 1)
            arriving.setdefault(edge.target, []).append(f"#{number} as {edge.label}" if edge.label else f"#{number}")
            if edge.result:
                results.setdefault(edge.target, []).append(f"\nreads {edge.result} of #{number}")

    def with_stubs(part: Box | Cluster) -> Box | Cluster:
        if isinstance(part, Cluster):
            return part._replace(parts=tuple(map(with_stubs, part.parts)))
        read = arriving.get(part.id, [])
        shown = read if len(read) <= _MAX_STUBS else [*read[: _MAX_STUBS - 1], f"{len(read) - _MAX_STUBS + 1} more"]
        notes = [f"reads {', '.join(shown)}"] if read else []
        if part.id in numbers:
            notes.append(f"is #{numbers[part.id]}")
        if not notes:
            return part
        lines = (*part.lines, (Span(" · ".join(notes), Emphasis.FAINT),))
        tooltip = part.tooltip if read == shown else f"{part.tooltip}\nreads {', '.join(read)}"
        return part._replace(lines=lines, tooltip=tooltip + "".join(results.get(part.id, ())))

    caption = (*view.caption, "#N stands for an edge from the box that is #N") if numbers else view.caption
    return view._replace(parts=tuple(map(with_stubs, view.parts)), edges=tuple(kept), caption=caption)


def _ranks(view: View) -> dict[str, int]:
    sources: dict[str, list[str]] = {box.id: [] for box in view.boxes()}
    for edge in view.edges:
        if edge.kind != EdgeKind.BACK:
            sources[edge.target].append(edge.source)
    try:
        order = list(TopologicalSorter(sources).static_order())
    except CycleError:  # two folded groups may each feed the other
        order = list(sources)
    ranks: dict[str, int] = {}
    for box in order:
        ranks[box] = 1 + max((ranks.get(source, 0) for source in sources[box]), default=-1)
    return ranks

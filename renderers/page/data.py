"""What the page knows of one stage. `assets/model.js` reads it."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from graphtool.analyses.changes import MARKS, Stop
from graphtool.analyses.overlays import overlays_of
from graphtool.ir import Frame, Literal
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import common_name, short_name
from graphtool.ir.syntax import printable
from graphtool.program import search_terms as terms
from graphtool.program.calling import is_fusion
from graphtool.program.flow import Use, Wire, members_of, uses_by_source
from graphtool.program.invocations import Instance
from graphtool.program.node_names import shown_name
from graphtool.renderers.page.colourings import colouring_data, held_colourings
from graphtool.renderers.page.module_rows import ModuleRows
from graphtool.renderers.page.sharing import Shared
from graphtool.renderers.page.sources import Sources, callers_in
from graphtool.renderers.picture import measure
from graphtool.renderers.picture import style as looks
from graphtool.views import labels
from graphtool.views.browsing import BoxTree
from graphtool.views.colourings import shading_for
from graphtool.views.contents import describe, main_kind
from graphtool.views.drawing import box_of_op, edge_kind
from graphtool.views.groups import Group, Item, ops_of
from graphtool.views.model import Box, Cluster, EdgeKind, Shape
from graphtool.views.selection import mark_of
from graphtool.views.shading import as_it_is
from graphtool.views.sketch import DrawnOp

_MAX_OPERANDS = 12


class _BoxSize(NamedTuple):
    width: float
    height: float


class _EdgeRecord(NamedTuple):
    look: looks.Look
    label: str
    result: str = ""
    back: bool = False
    type: str = ""
    """As the op reads it, where a folded reshape or transpose has changed that."""


class _SharedTerms(NamedTuple):
    """Those of `terms.Terms` that many ops share, and what finds the op again at another stage."""

    what: str
    where: int
    lines: int
    rest: int
    place: int
    kind: str


class StageData:
    """Items are listed depth first, so a group's descendants follow it."""

    def __init__(self, tree: BoxTree, colour_by: str, shared: Shared, sources: Sources) -> None:
        self._tree, self._colour_by, self._shared = tree, colour_by, shared
        self._program = program = tree.start.program
        self._overlays = [
            each for each in overlays_of(program) if not each.is_on_request or colour_by in each.colourings
        ]
        shading = shading_for(tree.start, colour_by)
        self._spell = shading.spell if shading else as_it_is
        self._sources, self._callers = sources, callers_in(program.module)
        self._modules = ModuleRows(program, tree.root.ops)
        self._order: list[tuple[Item, int]] = []
        pending: list[tuple[Item, int]] = [(tree.root, -1)]
        while pending:
            item, _ = entry = pending.pop()
            self._order.append(entry)
            if isinstance(item, Group):
                pending += [(part, len(self._order) - 1) for part in reversed(tree.parts[item])]
        self._numbers = {item: number for number, (item, _) in enumerate(self._order)}
        self._titles: list[tuple[str, ...]] = []
        """Of each item's groups. A repeat's names all its instances, so it says nothing of where an op lies."""
        for item, parent in self._order:
            titles = self._titles[parent] if parent >= 0 else ()
            if isinstance(item, Group) and item.kind in ("scope", "call") and item.title and "×" not in item.title:
                titles = (*titles, item.title)
            self._titles.append(titles)

    def as_json(self, stops: Sequence[Stop]) -> dict[str, Any]:
        tree, boxes = self._tree, [self._box(item) for item, _ in self._order]
        items = [
            {
                "parent": parent,
                **self._drawn(box),
                **(self._op(item) if isinstance(item, DrawnOp) else self._group(item)),
            }
            for (item, parent), box in zip(self._order, boxes, strict=True)
        ]
        shaded = [(box, ops_of(item)) for box, (item, _) in zip(boxes, self._order, strict=True)]
        names = held_colourings(tree.start, self._colour_by)
        plain = looks.edge_look(EdgeKind.DATA)
        identity = [(op.instance.node.name, op.label, op.type) for op in tree.root.ops]
        return {
            "digest": hashlib.sha256(ascii(identity).encode()).hexdigest()[:6],
            "items": items,
            "opened": sorted(self._numbers[group] for group in tree.opened),
            "overview": [
                [self._numbers[source], self._numbers[target], self._shared(_EdgeRecord(plain, label))]
                for source, target, label in tree.edges
            ],
            "colourings": [colouring_data(name, tree.start, shaded, self._shared) for name in names],
            "notes": labels.unopened_notes(tree.root.ops),
            "modules": self._modules.as_json(self._holder, self._named_groups()),
            "stops": list(self._stops(stops)),
        }

    def _box(self, item: Item) -> Box:
        if isinstance(item, DrawnOp):
            own = box_of_op(item, "", item.count, not self._program.module.producer, self._spell, with_tooltip=False)
            return own._replace(lines=self._tree.boxes[item].lines) if item in self._tree.boxes else own
        mark = mark_of(item.ops) if any(op.mark in MARKS for op in item.ops) else ""
        if box := self._tree.boxes.get(item):
            return box._replace(
                is_folded=True, mark=mark, shape=Shape.STACK if box.shape == Shape.STACK else Shape.PLAIN
            )
        shape = Shape.STACK if item.copies else Shape.PLAIN
        return Box("", main_kind(item.ops), labels.group_lines(item, ""), is_folded=True, mark=mark, shape=shape)

    def _drawn(self, box: Box) -> dict[str, Any]:
        lines = [
            self._shared.line(line, looks.SMALL_POINTS if i else looks.BOX_POINTS, box.is_dead)
            for i, line in enumerate(box.lines)
        ]
        drawn = {"lines": lines, "size": self._shared(_BoxSize(*measure.box_size(box)))}
        return drawn | {"isStack": True} if box.shape == Shape.STACK else drawn

    def _group(self, group: Group) -> dict[str, Any]:
        title = labels.group_title(group)
        facts = [("holds", describe(group.drawn_ops)), ("source", labels.group_source(group))]
        names = [group.node.original, group.node.name] if group.node else ["/".join(group.origin.scope)]
        return {
            "facts": self._shared.facts(facts + self._overlaid(group.ops)),
            "names": " ".join(filter(None, names)),
            "title": self._shared.line(title, looks.TITLE_POINTS),
            "titleWidth": round(measure.line_width(title, looks.TITLE_POINTS)),
            "frame": self._shared(looks.cluster_look(Cluster("", group.kind, title, ()), "page")),
        }

    def _op(self, op: DrawnOp) -> dict[str, Any]:
        uses = uses_by_source(op)
        positions = labels.edge_labels(op, uses)
        sources = [each for each in dict.fromkeys([*op.sources, *op.after, op.next]) if each and each in self._numbers]
        names = [shown_name(self._program.module, op.node), op.node.original, op.node.name] if op.node else [op.label]
        names += [name for _, node in op.folded for name in (node.original, node.name)]
        frames = _frames(op.instance) if op.node else ()
        self._sources.show(each for each in frames if (each.file, each.function) not in self._callers)
        return {
            "facts": self._shared.facts(self._op_facts(op, frames)),
            "names": " ".join(dict.fromkeys(filter(None, names))),
            "terms": self._shared(self._terms(op, frames)),
            "sources": [self._numbers[source] for source in sources],
            "edges": [self._edge(source, op, uses.get(source, []), positions.get(source, "")) for source in sources],
        }

    def _terms(self, op: DrawnOp, frames: Sequence[Frame]) -> _SharedTerms:
        module = self._modules.name_of(op)
        steps = [module, "/".join(op.instance.scope), op.phase, *(each.function for each in frames)]
        where = terms.normalised([*steps, *self._titles[self._numbers[op]]])
        rest = terms.normalised([op.type, *(short_name(node.op) for _, node in op.folded)])
        return _SharedTerms(
            terms.what_of(op.node) if op.node else op.kind,
            self._shared(where),
            self._shared(tuple(printable(str(each)) for each in frames)),
            self._shared(rest),
            self._shared(f"{module} {op.phase}"),
            f"{op.kind} {common_name(op.node.op) if op.node else op.label}",
        )

    def _fusion(self, op: DrawnOp) -> str:
        caller = op.instance.invocation.caller
        return shown_name(self._program.module, caller.node) if caller and is_fusion(caller.node) else ""

    def _edge(self, source: DrawnOp, op: DrawnOp, uses: list[Use], position: str) -> int:
        look = looks.edge_look(edge_kind(source, op, source is op.next and not uses, bool(uses)))
        result = labels.results_label(labels.results_carried(uses))
        types = ", ".join(dict.fromkeys(use.value.type for use in uses))
        return self._shared(
            _EdgeRecord(look, position, result, source is op.next, types if types != source.type else "")
        )

    def _overlaid(self, ops: Sequence[DrawnOp]) -> list[tuple[str, str]]:
        members = list(members_of(ops))
        return [fact for overlay in self._overlays for fact in overlay.facts(overlay.over(members))]

    def _op_facts(self, op: DrawnOp, frames: Sequence[Frame]) -> list[tuple[str, str]]:
        facts = [("op", op.node.op if op.node else op.kind), ("type", op.type)]
        if op.mark in MARKS:
            facts.append((op.mark, op.note or "this op"))
        facts += [("module", self._modules.name_of(op)), ("fusion", self._fusion(op)), *self._overlaid([op])]
        if op.node:
            facts += [*op.node.attributes, ("scope", "/".join(op.instance.scope))]
            for position, value, _ in op.uses[:_MAX_OPERANDS]:
                given = "" if isinstance(value, Wire) else value.value if isinstance(value, Literal) else value.name
                facts.append((f"operand {position}", f"{value.type} {given}".rstrip()))
        facts.append(("folded in", ", ".join(dict.fromkeys(each.node.op for each in op.folded))))
        for frame in frames[:1]:
            facts += [("source", str(frame)), ("code", self._sources.code(frame))]
        return facts

    def _holder(self, ops: Sequence[DrawnOp]) -> int:
        """The smallest item that holds nearly all. A mask or a constant lies with whichever layer first reads it."""
        working = [op for op in ops if op.kind == Kind.CONTRACTION]
        numbers = sorted(self._numbers[op] for op in ops)
        ends = [numbers[len(numbers) // 4], numbers[-1 - len(numbers) // 4], *(self._numbers[op] for op in working)]
        first, last = min(ends), max(ends)
        while last > first:
            last = self._order[last][1]
        return last

    def _named_groups(self) -> Iterator[tuple[str, Sequence[DrawnOp]]]:
        """The outermost, and those that are more than one layer."""
        for (item, parent), titles in zip(self._order, self._titles, strict=True):
            if isinstance(item, Group) and (parent == 0 or (parent > 0 and item.contractions > 1)):
                is_named = titles != self._titles[parent]
                if is_named or (parent == 0 and item.title):
                    yield " › ".join(titles) if is_named else item.title, item.ops

    def _stops(self, stops: Sequence[Stop]) -> Iterator[dict[str, Any]]:
        """Without a report, each marked op is one."""
        ops = self._tree.root.ops
        if not stops:
            yield from ({"text": "", "items": [self._numbers[op]]} for op in ops if op.mark in MARKS)
            return
        holders: dict[tuple[str, str], list[tuple[DrawnOp, Instance]]] = {}
        for op in ops:
            for each in (op.instance, *op.folded):
                holders.setdefault((each.invocation.computation.name, each.node.name), []).append((op, each))
        for stop in stops:
            found = [
                self._numbers[op]
                for computation, name, calls in stop.spots
                for op, instance in holders.get((computation, name), ())
                if calls is None or calls == tuple(each.node.name for each in instance.invocation.callers())
            ]
            yield {"text": stop.text, "kind": stop.kind, "items": list(dict.fromkeys(found))}


def _frames(instance: Instance) -> tuple[Frame, ...]:
    """The user's, on through every call."""
    frames = dict.fromkeys([*instance.frames, *(each for each in instance.stack() if not each.library)])
    return tuple(frames)

"""Turn an outline into boxes, clusters and edges."""

from collections import Counter
from collections.abc import Mapping, Sequence

from graphtool.ir import Literal
from graphtool.ir.types import bytes_of, size_of
from graphtool.program.flow import PORT, Op, Result, Weight, Wire, uses_by_source
from graphtool.program.phases import BACKWARD, FORWARD, UPDATE
from graphtool.views import labels
from graphtool.views.contents import main_kind
from graphtool.views.groups import Group, Item
from graphtool.views.model import Box, Cluster, Edge, EdgeKind
from graphtool.views.outline import Outline
from graphtool.views.selection import mark_of
from graphtool.views.shading import Spelling
from graphtool.views.sketch import DrawnOp

_ROWS = {"carry": "first", "xs": "first", "next carry": "last", "ys": "last", "merge": "last"}


class Drawing:
    def __init__(
        self,
        outline: Outline,
        ops: Sequence[DrawnOp],
        elsewhere: Mapping[DrawnOp, Box],
        own_names: bool,
        spell: Spelling,
    ) -> None:
        """`elsewhere` has the box of each op that the outline leaves out."""
        self._outline = outline
        self._own_names, self._spell = own_names, spell
        self._ops = ops
        self._items: dict[str, Item] = {}
        self._box_of: dict[DrawnOp, str] = {op: box.id for op, box in elsewhere.items()}
        # For an op in an open repeat, the op of the first instance that stands for it.
        self._model: dict[DrawnOp, DrawnOp] = {}
        # The open repeats that each op lies in, outermost first, with its instance of each.
        self._instances: dict[DrawnOp, tuple[tuple[Group, int], ...]] = {}
        self._clusters = 0
        self._place(outline.root)
        self._counts: Counter[str] = Counter()
        for op in ops:
            self._counts[self._box_of[op]] += op.count
        self._result_types: dict[str, tuple[tuple[bool, bool, int], str]] = {}
        self._results: dict[str, tuple[Op, Result]] = {}
        self.results: dict[str, tuple[Op, Result]] = {}
        """The value whose type each folded box shows."""
        self.edges = self._edges()
        self._ids = {id(item): box_id for box_id, item in self._items.items()}
        self.parts = tuple(map(self._part, outline.parts[outline.root]))

    def ops_by_box(self) -> dict[str, list[DrawnOp]]:
        """A box in an open repeat stands for its ops in every instance."""
        ops: dict[str, list[DrawnOp]] = {}
        for op in self._ops:
            ops.setdefault(self._box_of[op], []).append(op)
        return ops

    def _place(self, item: Item) -> None:
        if isinstance(item, Group) and item in self._outline.parts:
            for part in self._outline.parts[item]:
                self._place(part)
            for number, copy in reversed(list(enumerate(item.copies))):
                for op, model in zip(copy, item.copies[0], strict=True):
                    self._box_of[op] = self._box_of[model]
                    self._model[op] = self._model.get(model, model)
                    self._instances[op] = ((item, number), *self._instances.get(model, ()))
            return
        box_id = f"n{len(self._items)}"
        self._items[box_id] = item
        self._box_of |= dict.fromkeys(item.ops, box_id) if isinstance(item, Group) else {item: box_id}

    def _part(self, item: Item) -> Box | Cluster:
        if isinstance(item, Group) and item in self._outline.parts:
            self._clusters += 1
            cluster_id = f"c{self._clusters}"
            parts = tuple(map(self._part, self._outline.parts[item]))
            kind = "scope" if item.kind == "block" else item.kind
            return Cluster(cluster_id, kind, labels.group_title(item), parts, labels.group_tooltip(item))
        box_id = self._ids[id(item)]
        ops = self._counts[box_id]
        if isinstance(item, DrawnOp):
            return box_of_op(item, box_id, ops, self._own_names, self._spell)
        type_ = ""
        if box_id in self._result_types and item.kind not in (FORWARD, BACKWARD, UPDATE):
            self.results[box_id] = self._results[box_id]
            type_ = self._spell(*self._results[box_id], self._result_types[box_id][1])
        lines = labels.group_lines(item, type_)
        is_dead = all(op.is_dead for op in item.ops)
        return Box(
            box_id, main_kind(item.ops), lines, labels.group_tooltip(item), ops, True, is_dead, mark_of(item.ops)
        )

    def _edges(self) -> tuple[Edge, ...]:
        box_of, model = self._box_of, self._model
        found: dict[tuple[str, str, bool], Edge] = {}
        carried: dict[tuple[str, str, bool], set[tuple[Result, ...]]] = {}
        for op in self._ops:
            target = box_of[op]
            if op not in model and all(box_of[source] == target for source in op.sources):
                continue
            read = uses_by_source(op)
            positions = labels.edge_labels(op, read) if self._items.get(target) is model.get(op, op) else {}
            for source, uses in read.items():
                is_back = op in model and self._joins_instances(source, op)
                if box_of[source] == target and not is_back:
                    continue
                key = box_of[source], target, is_back
                if not is_back:
                    self._note_result(source, op, uses[0].value)
                if key not in found or found[key].kind == EdgeKind.DEAD:
                    found[key] = Edge(box_of[source], target, edge_kind(source, op, is_back), positions.get(source, ""))
                if source.twin_results and self._items.get(box_of[source]) is model.get(source, source):
                    carried.setdefault(key, set()).add(tuple(labels.results_carried(uses)))
        for key, readings in carried.items():
            results = [result for reading in readings for result in reading]
            found[key] = found[key]._replace(
                result=labels.results_label(results if len(readings) == 1 else sorted(set(results)))
            )
        for op in self._ops:
            links = [(earlier, False) for earlier in op.after]
            if op.next:
                links.append((op.next, True))
            for source, is_back in links:
                if source in box_of and box_of[source] != box_of[op]:
                    edge = Edge(box_of[source], box_of[op], EdgeKind.BACK if is_back else EdgeKind.ORDER)
                    found.setdefault((edge.source, edge.target, is_back), edge)
        return tuple(edge for edge in found.values() if edge.source in self._items or edge.target in self._items)

    def _joins_instances(self, source: DrawnOp, op: DrawnOp) -> bool:
        for one, other in zip(self._instances.get(source, ()), self._instances.get(op, ()), strict=False):
            if one != other:
                return one[0] is other[0]
        return False

    def _note_result(self, source: DrawnOp, user: DrawnOp, value: Wire | Literal | Weight) -> None:
        """A folded box shows the type of the last large value that it hands on within its own phase."""
        box_id = self._box_of[source]
        type_ = source.type if source.node and len(source.node.results) == 1 and source.type[:1] != "(" else value.type
        made: tuple[Op, Result] = source, value.result if isinstance(value, Wire) else ()
        route = value.route if isinstance(value, Wire) and source.node else ()
        for op in route:
            if not _is_part_of(self._items.get(box_id), op, source, type_):
                break
            type_, made = op.type, (op, ())
        is_activation = size_of(type_) > 1 and type_.startswith(("f", "bf", "c"))
        rank = (source.phase == user.phase, is_activation, self._model.get(source, source).index)
        if box_id not in self._result_types or rank > self._result_types[box_id][0]:
            self._result_types[box_id], self._results[box_id] = (rank, type_), made


def _is_part_of(group: "Item | None", layout: Op, source: DrawnOp, type_: str) -> bool:
    """Whether a cast or a reshape that is folded into its reader is the end of the group that feeds it."""
    if not isinstance(group, Group):
        return False
    if group.node:
        return any(caller.node is group.node for caller in layout.instance.invocation.callers())
    own, other = source.origin, layout.origin
    if layout.region is not source.region:
        return False
    if layers := group.origin.layers or (own.layers if group.copies else ()):
        return other.layers[: len(layers)] == own.layers[: len(layers)]
    if depth := len(group.origin.scope):
        return other.scope[:depth] == own.scope[:depth]
    return other.scope == own.scope and (bytes_of(layout.type) or 0) <= (bytes_of(type_) or 0)


def box_of_op(op: DrawnOp, box_id: str, count: int, own_names: bool, spell: Spelling, with_tooltip: bool = True) -> Box:
    lines = labels.op_lines(op, own_names, spell(op, (), op.type))
    tooltip = labels.op_tooltip(op) if with_tooltip else ""
    mark, row = mark_of([op]), _ROWS.get(op.label, "") if op.kind == PORT else ""
    return Box(box_id, op.kind, lines, tooltip, count, False, op.is_dead, mark, op.type.endswith("[]"), row)


def edge_kind(source: DrawnOp, user: DrawnOp, is_back: bool, has_value: bool = True) -> EdgeKind:
    if is_back or not has_value:
        return EdgeKind.BACK if is_back else EdgeKind.ORDER
    if user.is_dead:
        return EdgeKind.DEAD
    return EdgeKind.SAVED if (source.phase, user.phase) == (FORWARD, BACKWARD) else EdgeKind.DATA

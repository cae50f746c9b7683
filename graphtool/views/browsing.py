"""The whole tree of groups, for a viewer that opens and closes them itself.

Its upper levels are the figure's, where there is one. Below its smallest boxes, and without a figure, the groups are
those of a picture in place. Each of the two folds ops in its own way, and they are matched by their index in the graph.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphtool.analyses.changes import REMOVED
from graphtool.program.flow import Op
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.phases import BACKWARD, FORWARD
from graphtool.program.program import Program
from graphtool.support.sequences import shared_length
from graphtool.views import outline
from graphtool.views.build import prepare
from graphtool.views.groups import Group, Item, in_order
from graphtool.views.model import Box, Edge, ViewOptions
from graphtool.views.selection import NamedBoxes
from graphtool.views.sketch import DrawnOp

_MAX_PARTS = 50
_MAX_INSTANCES = 16
_FIRST_BOXES = 30


class Section(NamedTuple):
    """A box of a figure, with those of its panel."""

    box: Box
    ops: Sequence[Op]
    inner: Sequence["Section"]


class Overview(NamedTuple):
    sections: Sequence[Section]
    edges: Sequence[Edge]


class BoxTree(NamedTuple):
    start: Invocation
    root: Group
    parts: dict[Group, list[Item]]
    opened: set[Group]
    """What is open to begin with."""
    boxes: dict[Item, Box]
    """The figure's, for the items that stand for one."""
    edges: Sequence[tuple[Item, Item, str]]
    """The overview's, with their labels. Empty without a figure."""


def build_tree(
    program: Program, options: ViewOptions, overview: Overview | None = None, boxes_of_figure: NamedBoxes = tuple
) -> BoxTree | None:
    """None for a computation with nothing in it."""
    _, start, root, *_ = prepare(program, options, options.limit, boxes_of_figure)
    if root is None:
        return None
    grafting = _Grafting(root, overview) if overview else None
    root = grafting.root if grafting else root
    parts: dict[Group, list[Item]] = {}
    pending = [root]
    while pending:
        group = pending.pop()
        if grafting and group in grafting.arranged:
            parts[group] = _in_ranges(group.members, 0)
        else:
            parts[group] = _instances(group) if group.copies else outline.parts_for_browsing(group, _MAX_PARTS)
        pending += [part for part in parts[group] if isinstance(part, Group)]
    if grafting:
        return BoxTree(start, root, parts, {root}, grafting.boxes, grafting.edges)
    opened = set(parts) if len(root.ops) <= options.limit else _first_outline(root, parts)
    return BoxTree(start, root, parts, opened, {}, ())


class _Grafting:
    def __init__(self, plain: Group, overview: Overview) -> None:
        self._holders = dict(_with_holders(plain, ()))
        self._homes = _homes(plain.ops, overview.sections)
        self.boxes: dict[Item, Box] = {}
        self.arranged: set[Group] = set()
        """The groups whose members are the figure's choice."""
        self._items: dict[str, Item] = {}
        self.root = Group("root", "", self._grafted(overview.sections, plain.ops, 0))
        self.arranged.add(self.root)
        ends = [(self._items.get(edge.source), self._items.get(edge.target), edge.label) for edge in overview.edges]
        is_the_figures = len(self._items) == len(self.root.members)
        self.edges = [(source, target, label) for source, target, label in ends if source and target and is_the_figures]

    def _grafted(self, sections: Sequence[Section], ops: Sequence[DrawnOp], depth: int) -> list[Item]:
        held: dict[int | None, list[DrawnOp]] = {}
        for op in ops:
            home = self._homes.get(op, ())
            held.setdefault(home[depth] if depth < len(home) else None, []).append(op)
        items = [self._item(each, held[at], depth) for at, each in enumerate(sections) if at in held]
        return items + self._as_in_place(held.get(None, []), 0)

    def _item(self, section: Section, ops: list[DrawnOp], depth: int) -> Item:
        item: Item = ops[0]
        if len(ops) > 1 or ops[0].node:
            title = "".join(span.text for span in section.box.lines[0])
            kind = ops[0].phase if title == ops[0].phase else "scope"
            item = Group(kind, title, self._grafted(section.inner, ops, depth + 1))
            if section.inner:
                self.arranged.add(item)
        self.boxes[item] = section.box
        if not depth:
            self._items[section.box.id] = item
        return item

    def _as_in_place(self, ops: Sequence[DrawnOp], depth: int) -> list[Item]:
        """A group that holds them all would only be a frame, and so would one round a single op."""
        held: dict[Item, list[DrawnOp]] = {}
        for op in ops:
            holders = self._holders[op]
            held.setdefault(holders[depth] if depth < len(holders) else op, []).append(op)
        items: list[Item] = []
        for holder, own in held.items():
            if isinstance(holder, DrawnOp) or len(own) == 1:
                items += own
            elif len(held) == 1:
                items += self._as_in_place(own, depth + 1)
            else:
                group = Group(holder.kind, holder.title, self._as_in_place(own, depth + 1), note=holder.note)
                group.origin, group.node, group.call = holder.origin, holder.node, holder.call
                items.append(group)
        return in_order(items)


def _with_holders(group: Group, outer: tuple[Group, ...]) -> Iterator[tuple[DrawnOp, tuple[Group, ...]]]:
    for part in group.parts:
        if isinstance(part, DrawnOp):
            yield part, outer
        else:
            yield from _with_holders(part, (*outer, part))


def _homes(ops: Sequence[DrawnOp], sections: Sequence[Section]) -> dict[DrawnOp, tuple[int, ...]]:
    """Each op's position among the sections, level by level. One that has no box there goes with a neighbour."""
    by_index: dict[int, tuple[int, ...]] = {}
    by_instance: dict[tuple[Invocation, str], tuple[int, ...]] = {}
    pending: list[tuple[tuple[int, ...], Section]] = [((at,), section) for at, section in enumerate(sections)]
    for home, section in pending:
        pending += [((*home, at), each) for at, each in enumerate(section.inner)]
        for op in section.ops:
            by_index[op.index] = home
            by_instance.update((_key(each), home) for each in op.folded)
    found = {op: by_index.get(op.index) or (by_instance.get(_key(op.instance)) if op.node else None) for op in ops}
    homes = {op: home for op, home in found.items() if home and op.mark != REMOVED}
    homes |= _homes_of_removed(ops, homes)
    for op in reversed(ops):
        if op in homes:
            for source in op.sources:
                homes.setdefault(source, homes[op])
    for op in ops:
        if op not in homes and (near := next((each for each in op.sources if each in homes), None)):
            homes[op] = homes[near]
    return homes


def _homes_of_removed(ops: Sequence[DrawnOp], homes: dict[DrawnOp, tuple[int, ...]]) -> dict[DrawnOp, tuple[int, ...]]:
    """With the op that read it, if that is in its scope. A whole layer lies between those that are left."""
    before: dict[DrawnOp, DrawnOp] = {}
    for op in ops:
        if op.mark != REMOVED:
            continue
        for source in op.sources:
            if source in homes or source in before:
                before[op] = source if source in homes else before[source]
                break
    if not before:
        return {}
    after: dict[DrawnOp, DrawnOp] = {}
    for op in reversed(ops):
        if op not in homes and op not in after:
            continue
        for earlier in (*op.sources, *op.after):
            if earlier.mark == REMOVED:
                after[earlier] = after.get(op, op)
    found = {}
    for op, reader in after.items():
        scope, ends = op.instance.scope, [homes[reader], homes[before.get(op, reader)]]
        is_beside = scope and reader.instance.scope[: len(scope)] == scope
        # The reader may lie in a module of its own within that scope.
        depth = len(homes[reader]) - (len(reader.instance.scope) - len(scope)) if is_beside else 0
        found[op] = homes[reader][: max(depth, shared_length(ends))]
    return found


def _key(instance: Instance) -> tuple[Invocation, str]:
    return instance.invocation, instance.node.name


def _instances(repeat: Group) -> list[Item]:
    """A picture draws a repeat once. Here every instance can be reached."""
    items: list[Item] = [
        each[0] if len(each) == 1 else Group("scope", f"{repeat.title or 'instance'} {number}", each)
        for number, each in enumerate(repeat.instances)
    ]
    return _in_ranges(items, 0)


def _in_ranges(items: Sequence[Item], first: int) -> list[Item]:
    if len(items) <= _MAX_PARTS:
        return list(items)
    size = max(_MAX_INSTANCES, -(-len(items) // _MAX_PARTS))
    ranges = [(first + start, items[start : start + size]) for start in range(0, len(items), size)]
    return [Group("range", f"{start} … {start + len(some) - 1}", _in_ranges(some, start)) for start, some in ranges]


def _first_outline(root: Group, parts: dict[Group, list[Item]]) -> set[Group]:
    opened: set[Group] = set()
    queue, boxes = [(0.0, 0, root)], 1
    while queue:
        _, _, group = heapq.heappop(queue)
        is_large = group.kind in (FORWARD, BACKWARD) or 4 * len(group.ops) > len(root.ops)
        if group is root or (
            is_large and group.kind not in ("repeat", "update") and boxes + len(parts[group]) <= _FIRST_BOXES
        ):
            opened.add(group)
            boxes += len(parts[group]) - 1
            for part in parts[group]:
                if not isinstance(part, DrawnOp):
                    urgency = math.inf if part.kind == FORWARD else len(part.ops)
                    heapq.heappush(queue, (-urgency, part.index, part))
    return opened

"""Colour boxes by the axes that split their results, write those into the types, and mark where they change."""

import re
from collections.abc import Sequence
from functools import cached_property

from graphtool.analyses.overlay import MIXED, SETS
from graphtool.analyses.sharding.overlay import Shardings
from graphtool.analyses.sharding.table import ShardedArray, is_same
from graphtool.errors import count, shorten
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.syntax import printable
from graphtool.ir.types import leaves_of, size_of, tuple_elements
from graphtool.program.flow import INPUT, OUTPUT, Op, Result, Weight, Wire
from graphtool.program.invocations import Instance, Invocation
from graphtool.views.model import Box, Emphasis, Line, Shape, Span
from graphtool.views.shading import Shading, swatch
from graphtool.views.sketch import DrawnOp

_CHANGE = "» "
_REPLICATED, _OTHER = "set-0", SETS[-1]
_MAX_LINE, _MAX_LISTED = 56, 2
_MINOR = 8
"""A weight that is this many times smaller than its box's largest, as a bias is, goes unnamed."""
_PORTS_OF_PARAMETERS = ("carry", "xs")


class ShardedShading(Shading):
    def __init__(self, overlay: Shardings, colouring: str, start: Invocation) -> None:
        super().__init__(overlay, colouring, start)
        self._table, self._start = overlay.table, start
        self._used: set[str] = set()
        self._has_changes = False

    def spell(self, op: Op, result: Result, type_: str) -> str:
        arrays = self._arrays(op, result)
        if op.kind == OUTPUT and arrays:
            return self._table.text(arrays[0])
        if not all(each.type in type_ for each in arrays):
            return type_
        texts = iter(map(self._table.text, arrays))
        if len(arrays) == 1:
            return type_.replace(arrays[0].type, next(texts))
        return re.sub(r"[\w<>]+\[[^\[\]]*\]", lambda found: next(texts, found[0]), type_)

    def of_box(self, box: Box, ops: Sequence[Op], result: tuple[Op, Result] | None = None) -> Box:
        if box.is_dead or not (ops or result):
            return box
        is_one_op = not box.is_folded and len({(op.label, op.type) for op in ops}) == 1
        arrays = self._arrays(*result) if result else [each for op in ops for each in self._arrays(op, ())]
        known = [each for each in arrays if each.sharding]
        if large := [each for each in known if size_of(each.type) > 1]:
            known = large
        elif len(known) < len(arrays):
            known = []
        names = [name for _, name in sorted({self._table.category(each) for _, each in known if each})]
        shade = "none"
        if names:
            shade = MIXED if len(names) > 1 else self._colours[names[0]]
        self._used.add(shade)
        lines: list[Line] = []
        if is_one_op and len({tuple(self._arrays(op, ())) for op in ops}) > 1:
            lines.append(_line("the repeats are not sharded alike", Emphasis.FAINT))
        elif len(names) > 1 or shade == _OTHER:
            lines.append(_line(" · ".join(names), Emphasis.FAINT))
        lines += [_line(text, Emphasis.WEIGHT) for text in self._weights(ops, is_one_op)]
        changes = list(dict.fromkeys(self._changes(ops)))
        self._has_changes = self._has_changes or bool(changes)
        shown = changes if len(changes) <= _MAX_LISTED else [count(len(changes), "change")]
        lines += [_line(_CHANGE + each, Emphasis.ALERT) for each in shown]
        tooltip = "\n".join([box.tooltip, *(printable(_CHANGE + each) for each in changes[:12])])
        if box.shape == Shape.ROUND:
            lines = []
        return box._replace(shade=shade, lines=(*box.lines, *lines), tooltip=tooltip, is_flagged=bool(changes))

    @property
    def legend(self) -> Line:
        if not self._colours and not self._has_changes:
            return (Span("No sharding is known of any value.", Emphasis.FAINT),)
        mesh = ", ".join(f"{name}={size}" for each in self._table.meshes[:1] for name, size in each.axes)
        spans = [Span(f"Split over ({shorten(printable(mesh), 60)}):" if mesh else "Sharding:", Emphasis.FAINT)]
        names = {colour: "other" if colour == _OTHER else name for name, colour in self._colours.items()}
        for colour, name in (names | {MIXED: "several"}).items():
            if colour in self._used:
                spans += swatch(colour, shorten(printable(name), 40))
        if "none" in self._used:
            spans.append(Span("   no colour: not known", Emphasis.FAINT))
        if self._has_changes:
            spans.append(Span(f"   {_CHANGE}it changes", Emphasis.ALERT))
        return tuple(spans)

    @property
    def notes(self) -> tuple[str, ...]:
        if not (self._table.has_local_types and self._colours):
            return ()
        return (
            "Where its sharding is known a type is that of the whole array, and otherwise that of one device's part.",
        )

    @cached_property
    def _colours(self) -> dict[str, str]:
        """Of the whole program, so that two pictures of it agree."""
        shardings = {each for _, each in self._table.everything() if each}
        categories = sorted(set(map(self._table.category, shardings)))
        free = iter(SETS)
        return {name: next(free, _OTHER) if rank else _REPLICATED for rank, name in categories}

    def _arrays(self, op: Op, result: Result) -> list[ShardedArray]:
        if op.kind == OUTPUT:
            return self._of_output(op)
        if op.kind != INPUT and not op.node:
            return self._of_port(op)
        values = op.instance.node.results
        if len(values) == 1 and op.type != values[0].type:
            return []  # a bundle of inputs
        arrays = self._table.arrays(op.instance)
        type_ = values[0].type if len(values) == 1 else f"({', '.join(each.type for each in values)})"
        for index in result:
            elements = tuple_elements(type_) or ()
            if index >= len(elements):
                return []
            start, type_ = sum(len(leaves_of(each)) for each in elements[:index]), elements[index]
            arrays = arrays[start : start + len(leaves_of(type_))]
        return arrays

    def _of_output(self, op: Op) -> list[ShardedArray]:
        results, names = self._results, self._start.computation.output_names
        names = names or (("result",) if len(results) == 1 else tuple(f"result[{at}]" for at in range(len(results))))
        if len(op.uses) != 1 or len(names) != len(results) or op.label not in names or op.type.startswith("key"):
            return []
        # What a `shard_map` returns reaches the output with the type that it had inside.
        array = results[names.index(op.label)]
        return [array._replace(type=op.type) if self._table.has_local_types else array]

    @cached_property
    def _results(self) -> list[ShardedArray]:
        """XLA may reshard a value on its way out of the program. Only HLO states that on an op."""
        start, placement = self._start, self._table.placement
        if start is start.program.main and (placement.results or start.program.module.dialect != "hlo"):
            return [ShardedArray(*each) for each in placement.results]
        return [array for each in start.computation.outputs for array in self._table.named(start, each)]

    def _of_port(self, op: Op) -> list[ShardedArray]:
        """A port knows its type and its name, but not which of its loop's values it is."""
        callee = op.instance.invocation
        if op.label in _PORTS_OF_PARAMETERS:
            parameters = callee.wiring.nodes[: callee.wiring.first_node]
            named = [each for each in parameters if each.name == op.note]
            makers = [Instance(callee, each) for each in named or parameters]
        else:
            makers = [callee.caller] if callee.caller and op.label in ("next carry", "ys", "merge") else []
        alike = {array for maker in makers for array in self._table.arrays(maker) if array.type == op.type}
        return list(alike) if len(alike) == 1 else list(alike.intersection(self._read_by(op)))[:1]

    def _read_by(self, op: Op) -> list[ShardedArray]:
        wires = [use.value for use in op.uses if isinstance(use.value, Wire)]
        ends = [(wire.route[-1], ()) if wire.route else (wire.source, wire.result) for wire in wires]
        return [array for source, result in ends for array in self._arrays(source, result)]

    def _changes(self, ops: Sequence[Op]) -> list[str]:
        instances = [each for op in ops if not op.is_dead for each in (op.instance, *op.folded)]
        changes = list(map(self._table.change, instances))
        if self._table.has_local_types:
            return list(filter(None, changes))
        for op in ops:
            if not op.node and op.uses and len(own := self._arrays(op, ())) == 1 and (after := own[0].sharding):
                read = [each for each in self._read_by(op) if each.type == own[0].type]
                moved = [each for each in read if each.sharding and not is_same(each.sharding, after)]
                changes += [
                    f"reshards {self._table.text(each)}" for each in moved if each.sharding and not each.sharding.manual
                ]
        return list(filter(None, changes))

    def _weights(self, ops: Sequence[Op], is_one_op: bool) -> list[str]:
        """The matrices and tables that have no box of their own."""
        if is_one_op and not any(isinstance(use.value, Weight) for use in ops[0].uses):
            return []
        weights = [piece.array for op in ops if isinstance(op, DrawnOp) for piece in op.pieces]
        if not weights or not any(op.kind in (Kind.CONTRACTION, Kind.INDEXING) for op in ops):
            return []
        largest = max(size_of(each.type) for each in weights)
        inputs = {each.key: None for each in weights if _MINOR * size_of(each.type) > largest}
        arrays = [each for op in inputs if isinstance(op, Op) for each in self._table.arrays(op.instance)]
        texts = list(dict.fromkeys(self._table.text(each) for each in arrays if each.sharding))
        return texts if len(texts) <= _MAX_LISTED else []


def _line(text: str, emphasis: Emphasis) -> Line:
    return (Span(shorten(printable(text), _MAX_LINE), emphasis),)

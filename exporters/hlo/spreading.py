"""Give every value of a module its sharding, in each call of its computation.

An op's own comes from what XLA propagated. Tuples, calls and loops hand shardings on as they hand on their values.
"""

from collections.abc import Iterable, Mapping, Sequence

from graphtool.exporters.hlo.propagated import Made, OpTags, Propagated, joined
from graphtool.ir import CARRY, SLICE, Call, Operand, Value
from graphtool.ir.dialects.facts import Trait
from graphtool.ir.dialects.ops import common_name, facts_of, tuple_index
from graphtool.ir.placement import CallPath, Leaves, Sharding
from graphtool.ir.types import leaves_of, tuple_elements
from graphtool.program.calling import Linkage, is_fusion, linkage_of
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.program import Program

Tagged = Mapping[tuple[str, str], OpTags]
"""By the names of a computation and an op."""


def agreed(shardings: Iterable[Sharding | None]) -> Sharding | None:
    distinct = set(shardings)
    return distinct.pop() if len(distinct) == 1 else None


def unknown(value: Value) -> Leaves:
    return (None,) * len(leaves_of(value.type))


class Spreading:
    """For a module whose types are those of whole arrays."""

    def __init__(self, program: Program, tagged: Tagged, propagated: Propagated) -> None:
        self.program, self.tagged, self.propagated = program, tagged, propagated
        self.values: dict[str, dict[CallPath, dict[str, Leaves]]] = {}

    def follow(self, invocation: Invocation, path: CallPath, outer: OpTags, given: Sequence[Leaves]) -> list[Leaves]:
        """From the shardings of a computation's parameters to those of its outputs."""
        computation = invocation.computation
        values = {each.name: leaves for each, leaves in zip(computation.parameters, given, strict=True)}
        self.values.setdefault(computation.name, {})[path] = values
        for node in computation.nodes:
            instance = Instance(invocation, node)
            own = self.tagged.get((computation.name, node.name), ())
            tags = self.propagated.within(outer, own) if own else ()
            operands = [values[each] if isinstance(each, str) else (None,) for each in node.operands]
            if (results := self._through_tuple(instance, operands)) is None:
                if node.calls and linkage_of(self.program.module, node) is not Linkage.OPAQUE:
                    inner = outer if is_fusion(node) else joined(outer, own)
                    results = self._through_calls(instance, path, inner, tags, operands)
                else:
                    results = self.of_op(instance, tags, operands)
            values |= {each.name: leaves for each, leaves in zip(node.results, results, strict=True)}
        return [values[each] if isinstance(each, str) else (None,) for each in computation.outputs]

    def of_op(self, instance: Instance, tags: OpTags, operands: list[Leaves]) -> list[Leaves]:
        node, types = instance.node, instance.invocation.wiring.type_of
        name, made = common_name(node.op), self.propagated.made.get(tags, set())

        def is_array(operand: Operand) -> bool:
            return len(node.operands) == 1 or not types(operand).endswith("[]")

        if not instance.is_live:
            return list(map(unknown, node.results))
        if self.program.module.dialect == "hlo":
            # Here too an op may be one step of several.
            alike = {each for each in made if each[0] == name}
            if alike or name != "custom_call" or not facts_of(node).has(Trait.VIEW):
                return [self._among(alike, each, unknown(each)) for each in node.results]
        # Lowering makes nothing of an op such as `stop_gradient`, or of `x + 0`.
        arrays = {types(each): leaves for each, leaves in zip(node.operands, operands, strict=True) if is_array(each)}
        is_folded = not made and name not in ("sharding_constraint", "reshard", "custom_call", "transpose")
        if is_folded and sum(map(is_array, node.operands)) == 1 and [*arrays] == [each.type for each in node.results]:
            return list(arrays.values())
        return [self._among(self.propagated.results.get(tags, ()), each, unknown(each)) for each in node.results]

    def at_boundary(self, made: Iterable[Made], value: Value, handed: Leaves) -> Leaves:
        """Of a value that enters or leaves a call, where XLA may reshard it."""
        return self._among(made, value, handed)

    def _among(self, made: Iterable[Made], value: Value, likely: Leaves) -> Leaves:
        """Arrays are told apart by their types, and where that is not enough, by what they are likely to be."""
        leaves = []
        for type_, guess in zip(leaves_of(value.type), likely, strict=True):
            found = {sharding for _, other, sharding in made if other == type_}
            leaves.append(guess if guess in found or not found else agreed(found))
        return tuple(leaves)

    def _through_tuple(self, instance: Instance, operands: list[Leaves]) -> list[Leaves] | None:
        node = instance.node
        if common_name(node.op) == "tuple":
            return [tuple(leaf for each in operands for leaf in each)]
        if (index := tuple_index(node)) is None:
            return None
        elements = tuple_elements(instance.invocation.wiring.type_of(node.operands[0])) or ()
        start = sum(len(leaves_of(each)) for each in elements[:index])
        return [operands[0][start : start + len(leaves_of(node.results[0].type))]]

    def _through_calls(
        self, instance: Instance, path: CallPath, inner: OpTags, tags: OpTags, operands: list[Leaves]
    ) -> list[Leaves]:
        invocation, node = instance
        made, results = self.propagated.made.get(tags, ()), self.propagated.results.get(tags, ())
        linkage = linkage_of(self.program.module, node)

        def returned(call: Call, operands: list[Leaves]) -> list[Leaves]:
            callee, given = invocation.enter(node, call), []
            for parameter, (operand, mode) in zip(callee.computation.parameters, call.bindings, strict=True):
                is_same = invocation.wiring.type_of(node.operands[operand]) == parameter.type
                handed = operands[operand] if is_same else unknown(parameter)
                if mode == SLICE:
                    handed = tuple(map(_row, operands[operand]))
                if mode == CARRY or not is_same:
                    handed = self.at_boundary(results if mode == CARRY else made, parameter, handed)
                given.append(handed)
            outputs = self.follow(callee, (*path, (node.name, call.computation)), inner, given)
            types = map(callee.wiring.type_of, callee.computation.outputs)
            return [
                leaves if type_ == result.type else _stacked(leaves) if call.role == "body" else unknown(result)
                for leaves, type_, result in zip(outputs, types, node.results, strict=False)
            ]

        if linkage is Linkage.LOOP:
            outputs = returned(node.calls[-1], operands)
            carried = [each.operand for each in node.calls[-1].bindings if each.mode == CARRY]
            # A carry is sharded as the body leaves it, whatever it starts as.
            settled = list(operands)
            for operand, leaves in zip(carried, outputs, strict=False):
                settled[operand] = tuple(new or old for new, old in zip(leaves, operands[operand], strict=True))
            if settled != operands:
                outputs = returned(node.calls[-1], settled)
            for condition in node.calls[:-1]:
                returned(condition, settled)
        else:
            branches = [returned(call, operands) for call in node.calls]
            outputs = [tuple(map(agreed, zip(*each, strict=True))) for each in zip(*branches, strict=True)]
        return [self.at_boundary(results, each, leaves) for each, leaves in zip(node.results, outputs, strict=True)]


def _row(sharding: Sharding | None) -> Sharding | None:
    if sharding is None or not sharding.dims or sharding.dims[0]:
        return None
    return sharding._replace(dims=sharding.dims[1:], ways=sharding.ways[1:])


def _stacked(rows: Leaves) -> Leaves:
    return tuple(each and each._replace(dims=((), *each.dims), ways=(1, *each.ways)) for each in rows)

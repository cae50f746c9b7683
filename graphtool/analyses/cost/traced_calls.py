"""Keep the table of modules through lowering, which drops unused weights, reorders calls and changes types.

Only the costs are then taken from the lowered program.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphtool.analyses.cost.module_table import ModuleRow, module_rows
from graphtool.errors import GraphtoolError
from graphtool.ir import Module, lookup
from graphtool.ir.dialects.annotations import TRACED_CALLS
from graphtool.ir.dialects.facts import NOTHING, Cost
from graphtool.program.program import Program


class Census(NamedTuple):
    weights: int
    weight_bytes: int | None
    calls: list[ModuleRow]
    """The outermost ones."""
    are_inferred: bool


def census_of(program: Program) -> Census:
    weights = program.graph.weights
    own = Census(weights.total, weights.total_bytes, module_rows(program), weights.are_inferred)
    if not (traced := _recorded(program.module)):
        return own
    _take_costs(traced.calls, own.calls)
    return traced


def total_weights(program: Program) -> int:
    traced = _recorded(program.module)
    return traced.weights if traced else program.graph.weights.total


def _recorded(module: Module) -> Census | None:
    if not (text := lookup(module.attributes, TRACED_CALLS)):
        return None
    try:
        record = json.loads(text)
        size = None if record["bytes"] is None else _count(record["bytes"])
        calls = list(map(_read_call, _list(record["calls"])))
        weights = _count(record["weights"])
        # JAX's weights were all inferred before this was recorded.
        return Census(weights, size, calls, weights > 0 and record.get("inferred") is not False)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise GraphtoolError(f"the graph's attribute {TRACED_CALLS} is damaged", "Export the graph again.") from None


def record_of(traced: Module) -> str:
    """For the attribute. Empty for a program that calls nothing."""
    program = Program(traced)
    if not program.has_modules:
        return ""
    weights, size, calls, are_inferred = census_of(program)
    record = {"weights": weights, "bytes": size, "inferred": are_inferred, "calls": list(map(_written_call, calls))}
    return json.dumps(record, separators=(",", ":"))


def _written_call(call: ModuleRow) -> list[Any]:
    children = list(map(_written_call, call.children))
    return [call.name, call.kind, call.path, call.results, call.weights, call.cost.flops, call.trips, children]


def _read_call(row: Any) -> ModuleRow:
    name, kind, path, results, weights, flops, trips, children = _list(row)
    if not all(isinstance(each, str) for each in (name, kind, path, *_list(results))):
        raise TypeError
    trips = tuple(None if each is None else _count(each) for each in _list(trips))
    children = list(map(_read_call, _list(children)))
    return ModuleRow(name, kind, path, results, _count(weights), Cost(_count(flops)), trips, children)


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 1 << 128:
        raise ValueError
    return value


def _take_costs(traced: Sequence[ModuleRow], lowered: Sequence[ModuleRow]) -> None:
    """Calls of one name that lowering has merged, split or dropped share the cost, by what each cost when traced."""
    alike: dict[tuple[str, str], tuple[list[ModuleRow], list[ModuleRow]]] = {}
    for side, calls in enumerate((traced, lowered)):
        for call in calls:
            alike.setdefault((call.name, call.kind), ([], []))[side].append(call)
    for before, after in alike.values():
        if [call.path for call in before] == [call.path for call in after]:
            groups = [([one], [other]) for one, other in zip(before, after, strict=True)]
        else:
            groups = [(before, after)]
        for ones, others in groups:
            _share(ones, others)
            if ones:
                _take_costs(*([child for call in side for child in call.children] for side in (ones, others)))


def _share(traced: Sequence[ModuleRow], lowered: Sequence[ModuleRow]) -> None:
    total = NOTHING
    for call in lowered:
        total = total.plus(call.cost)
    shares = [call.cost.flops for call in traced]
    shares = shares if any(shares) else [1] * len(traced)
    whole = sum(shares)
    for call, share in zip(traced, shares, strict=True):
        call.cost = Cost(total.flops * share // whole, unknown=total.unknown)

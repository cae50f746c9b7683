"""Two uses of a comparison's counterparts: a new module under the old names, and one module that shows both."""

from graphtool.analyses.changes import Mark, Marks
from graphtool.compare.changes import ADDED, CHANGED, REMOVED, Change
from graphtool.compare.diff import Diff
from graphtool.compare.differences import describe
from graphtool.exporters.normalize.naming import rename
from graphtool.ir import Computation, Module, Node, Operand
from graphtool.ir.dialects.ops import short_name
from graphtool.support.unique_names import UniqueNames


def with_old_names(comparison: Diff) -> Module:
    """What did not change keeps its name, so that a rewritten snapshot differs only where the program does."""
    new, counterparts = comparison.unreduced, comparison.counterparts
    wanted = {name: counterpart.computation for name, counterpart in counterparts.items()}
    node_names = {}
    for name, computation in new.computations.items():
        reused = dict(counterparts[name].nodes) if name in counterparts else {}
        # A parameter's name is the user's own.
        parameters = {each.name: each.name for each in computation.parameters}
        node_names[name] = _unique(computation.names(), reused | parameters)
    return rename(new, _unique(list(new.computations), wanted), node_names)


def _unique(names: list[str], wanted: dict[str, str]) -> dict[str, str]:
    unique, given = UniqueNames(), {}
    for name in names:
        if name in wanted and wanted[name] not in unique.taken:
            given[name] = unique.take(wanted[name])
    stems = {
        name: stem if counter.isdecimal() and stem else name
        for name in names
        for stem, _, counter in [name.rpartition(".")]
    }
    return {name: given.get(name) or unique.take(stems[name] if name in unique.taken else name) for name in names}


def with_changes_marked(comparison: Diff) -> tuple[Module, Marks]:
    """The new module with the removed nodes put back, for a picture."""
    marks: dict[tuple[str, str], Mark] = {}
    removed: dict[str, list[Change]] = {}
    for change in comparison.changes:
        if change.kind != REMOVED:
            note = describe(change.differences[0]) if change.differences else ""
            if change.is_wrapper:
                note = f"in a new {short_name(change.op)}"
            is_new = change.kind == ADDED and not change.is_wrapper
            marks[change.computation, change.name] = Mark(ADDED if is_new else CHANGED, note)
        elif change.node:
            removed.setdefault(change.computation, []).append(change)
    computations = dict(comparison.new.computations)
    for name, changes in removed.items():
        counterpart = comparison.counterparts[name]
        old = comparison.old.computations[counterpart.computation]
        gone = {id(change.node) for change in changes}
        computations[name], names = _with_removed(old, computations[name], counterpart.nodes, gone)
        marks |= {(name, each): Mark(REMOVED) for each in names}
    return comparison.new._replace(computations=computations), marks


def removed_name(name: str) -> str:
    return f"{name} (removed)"


def _with_removed(
    old: Computation, new: Computation, old_names: dict[str, str], gone: set[int]
) -> tuple[Computation, list[str]]:
    new_names = {before: after for after, before in old_names.items()}
    new_nodes = {node.name: node for node in new.nodes}
    # Each value's name in the merged computation, and how many of the new nodes must come before it is used.
    values: dict[Operand, tuple[str, float]] = {
        each.name: (new_names[each.name], 0) for each in old.parameters if each.name in new_names
    }
    positions = {node.name: position for position, node in enumerate(new.nodes, 1)}
    placed: list[tuple[float, Node]] = []
    read_by: dict[str, list[str]] = {}
    for node in old.nodes:
        known = [values[each] for each in node.operands if each in values]
        if id(node) in gone:
            name, position = removed_name(node.name), max((at for _, at in known), default=0) // 1 + 0.5
            results = tuple(each._replace(name=removed_name(each.name)) for each in node.results)
            operands = tuple(
                values[each][0] if each in values else each
                for each in node.operands
                if each in values or not isinstance(each, str)
            )
            placed.append((position, node._replace(name=name, operands=operands, results=results, calls=(), after=())))
            values |= {before.name: (after.name, position) for before, after in zip(node.results, results, strict=True)}
        elif twin := new_nodes.get(new_names.get(node.name, "")):
            position = positions[twin.name]
            read_by[twin.name] = [
                name.partition("#")[0].removesuffix(" (removed)") + " (removed)"
                for name, at in known
                if at % 1 and at < position
            ]
            values |= {
                before.name: (after.name, position) for before, after in zip(node.results, twin.results, strict=False)
            }
    names = [node.name for _, node in placed]
    placed += [
        (positions[node.name], node._replace(after=(*node.after, *read_by.get(node.name, ())))) for node in new.nodes
    ]
    return new._replace(nodes=tuple(node for _, node in sorted(placed, key=lambda each: each[0]))), names

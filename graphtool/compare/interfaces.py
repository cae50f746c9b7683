"""Compare what the callers of two functions rely on: which name means what, and how the values are nested.

{"loss": sum, "norm": max}  against  {"acc": sum, "loss": max}     the same graph, and yet `loss` has changed
{"loss": sum, "norm": max}  against  {"loss": sum, "peak": max}    a rename in place, which is no change
"""

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from graphtool.compare.changes import CHANGED, REWIRED, Change, FieldChange
from graphtool.compare.differences import spelled
from graphtool.errors import GraphtoolError, shorten
from graphtool.ir import Computation, Module, Operand, lookup
from graphtool.ir.dialects.annotations import INPUT_TREE, RESULT_NAMES, RESULT_TREE, UNUSED_INPUTS
from graphtool.ir.dialects.ops import common_name

_STEP = re.compile(r"""\[(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\]])*+\]?|\.?[^.\[]++|\.""")
_INDEX = re.compile(r"\[\d+\]")
# What a wrapper's `*args` and `**kwargs` hold are arguments, not one tree.
_VARIADIC = re.compile(r"^args\[(\d+)\]|^kwargs\.")


def interface_changes(old: Module, new: Module, is_same_graph: bool) -> list[Change]:
    """A dump's names are XLA's, and promise nothing."""
    if not (old.producer and new.producer):
        return []
    return [*_input_changes(old, new), *_result_changes(old, new, is_same_graph)]


def _input_changes(old: Module, new: Module) -> Iterator[Change]:
    def change(name: str, *difference: str) -> Change:
        return Change(CHANGED, "input", name, new.entry, differences=(FieldChange(*difference),))

    (before, old_unused), (after, new_unused) = _inputs(old), _inputs(new)
    if len(before) != len(after):
        yield change("list", "count", str(len(before)), str(len(after)))
        return
    for position in sorted(old_unused ^ new_unused):
        yield change(after[position], "used", *(("no", "yes") if position in old_unused else ("yes", "no")))
    for name, one, other in _moved(before, after):
        yield change(name, "position", str(one), str(other))
    if INPUT_TREE in old.unrecorded | new.unrecorded:
        return
    # A variable's path is made of name scopes.
    variables = {each.name for side in (old, new) for each in side.main.parameters if each.type.startswith("Ref{")}
    before, after = (["" if name in variables else name for name in names] for names in (before, after))
    spread = [[_VARIADIC.sub(r"argument\1", name) for name in names] for names in (before, after)]
    if _first_renested(*spread) is not None and (renested := _first_renested(before, after)) is not None:
        yield change(after[renested], "tree", before[renested], after[renested])


def _result_changes(old: Module, new: Module, is_same_graph: bool) -> Iterator[Change]:
    def change(kind: str, name: str, *difference: str) -> Change:
        return Change(kind, "output", name, new.entry, differences=(FieldChange(*difference),))

    before, after = _result_names(old), _result_names(new)
    if len(before) != len(after):
        return
    values = _result_values(new.main)
    for name, one, other in _moved(before, after):
        if not is_same_graph or len(values) != len(after):
            yield change(REWIRED, name, "position", str(one), str(other))
        elif values[one] != values[other]:
            yield change(REWIRED, name, "value", spelled(values[one]), spelled(values[other]))
    trees = [lookup(side.attributes, RESULT_TREE, "tuples and dicts of arrays") for side in (old, new)]
    if (renested := _first_renested(before, after)) is not None:
        yield change(CHANGED, after[renested], "tree", before[renested], after[renested])
    elif trees[0] != trees[1]:
        yield change(CHANGED, "result", "tree", *trees)


def _inputs(module: Module) -> tuple[list[str], set[int]]:
    """The names of all, and the positions of those that lowering dropped."""
    names = [each.name for each in module.main.parameters]
    unused = _recorded(module, UNUSED_INPUTS, dict, int)
    for name in sorted(unused, key=unused.__getitem__):
        names.insert(max(0, min(unused[name], len(names))), name)
    return names, {position for position, name in enumerate(names) if name in unused}


def _result_names(module: Module) -> Sequence[str]:
    return module.main.output_names or _recorded(module, RESULT_NAMES, list, str)


def _recorded(module: Module, key: str, container: type, item: type) -> Any:
    text = lookup(module.attributes, key)
    try:
        value = json.loads(text) if text else container()
    except (ValueError, RecursionError):
        value = None
    items = value.values() if isinstance(value, dict) else value
    if type(value) is not container or not all(isinstance(each, item) for each in items):
        raise GraphtoolError(f"cannot read the attribute {key}={shorten(text)} of {module.name}")
    return value


def _result_values(main: Computation) -> Sequence[Operand]:
    """In HLO the results are the operands of one tuple."""
    if len(main.outputs) == 1:
        for node in main.nodes:
            if node.name == main.outputs[0] and common_name(node.op) == "tuple":
                return node.operands
    return main.outputs


def _moved(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, int, int]]:
    """The names that stand at another position. If no array's does, a subtree's may, with its keys renamed."""
    if old == new:
        return []
    positions = {name: position for position, name in enumerate(old)}
    leaves = [(name, positions[name], at) for at, name in enumerate(new) if name in positions and old[at] != name]
    before, after = _starts(old), _starts(new)
    return leaves or [(name, before[name], at) for name, at in after.items() if before.get(name, at) != at]


def _starts(paths: Sequence[str]) -> dict[str, int]:
    """The position of the first array under each path and each part of one. An index is a position, and no name."""
    starts: dict[str, int] = {}
    for position, path in enumerate(paths):
        for step in _STEP.finditer(path):
            if not _INDEX.fullmatch(step[0]):
                starts.setdefault(path[: step.end()], position)
    return starts


def _first_renested(old: Sequence[str], new: Sequence[str]) -> int | None:
    """The first position at which two lists of paths stop being the leaves of one tree, whatever its keys."""
    if old == new:
        return None
    pairs = enumerate(zip(_nesting(old), _nesting(new), strict=True))
    return next((position for position, (one, other) in pairs if one != other), None)


def _nesting(paths: Sequence[str]) -> Iterator[Hashable]:
    """For each path, how many steps it shares with the one before, and its steps with every key blanked."""
    previous: list[str] = []
    for path in paths:
        steps = _STEP.findall(path)
        shared = next((i for i, pair in enumerate(zip(previous, steps, strict=False)) if pair[0] != pair[1]), 0)
        yield shared, tuple(step if _INDEX.fullmatch(step) else "" for step in steps)
        previous = steps

"""Give the entry's paths to the parameters of a `jit` whose wrapper flattened its arguments.

model.states[0][24]    becomes    model.blocks[0].up.kernel
"""

import re
from collections.abc import Collection, Sequence

from graphtool.exporters.normalize.naming import give_stable_names
from graphtool.ir import PLAIN, Computation, Module, Node
from graphtool.ir.calls import callees_first, calls_in

_FIRST_STEP = re.compile(r"[^.\[]*")
_BY_POSITION = re.compile(r".*\[\d+\]|arg\d+(~\d+)?")

_Paths = Sequence[str | None]
"""For each parameter, the entry's input that every call gives it."""


def flattened_functions(module: Module) -> set[str]:
    """The functions of a jaxpr that a wrapper hands lists of arrays, in place of the trees that it was given."""
    callees = [each for each in module.computations.values() if each is not module.main]
    if not any(parameter.name.endswith("]") for each in callees for parameter in each.parameters):
        return set()
    paths = _paths(module)
    arguments = _arguments(module.main)
    return {
        module.computations[call.computation].original
        for caller in module.computations.values()
        for node, call in calls_in(caller)
        if node.op == "jit"
        and _is_flattened(node, module.computations[call.computation], paths[call.computation], arguments)
    }


def with_real_paths(module: Module, functions: Collection[str]) -> Module:
    """Lowering drops a callee's parameter names, so `functions` come from the jaxpr, whatever the module's stage."""
    if not functions:
        return module
    stems, paths = set(map(_stem, functions)), _paths(module)
    labels = {
        name: [
            path if path and _stem(each.original) in stems and _BY_POSITION.fullmatch(own.name) else own.name
            for own, path in zip(each.parameters, paths[name], strict=True)
        ]
        for name, each in module.computations.items()
    }
    return give_stable_names(module, labels)


def _stem(function: str) -> str:
    """Lowering numbers a function's copies, and respells a name such as `<lambda>`."""
    return re.sub(r"[\W_]", "", re.sub(r"([._]\d+)+$", "", function))


def _paths(module: Module) -> dict[str, _Paths]:
    paths: dict[str, _Paths] = {module.entry: [each.name for each in module.main.parameters]}
    for caller in reversed(callees_first(module)):
        own = paths.setdefault(caller.name, [None] * len(caller.parameters))
        path_of = {parameter.name: path for parameter, path in zip(caller.parameters, own, strict=True)}
        for node, call in calls_in(caller):
            given: list[str | None] = [None] * (
                len(module.computations[call.computation].parameters) - len(call.bindings)
            )
            for binding in call.bindings:
                operand = node.operands[binding.operand]
                given.append(path_of.get(operand) if binding.mode == PLAIN and isinstance(operand, str) else None)
            earlier = paths.get(call.computation, given)
            paths[call.computation] = [one if one == other else None for one, other in zip(given, earlier, strict=True)]
    return paths


def _arguments(entry: Computation) -> list[list[str]]:
    """The paths in each argument that has several."""
    arguments: dict[str, list[str]] = {}
    for each in entry.parameters:
        arguments.setdefault(each.name.removesuffix(_below_argument(each.name)), []).append(each.name)
    return [paths for paths in arguments.values() if len(paths) > 1]


def _below_argument(path: str) -> str:
    return _FIRST_STEP.sub("", path, count=1)


def _is_flattened(call: Node, callee: Computation, paths: _Paths, arguments: Sequence[list[str]]) -> bool:
    """The user's own `pair[0]` is a real name. So the list must be a library's, or hold a whole argument in order."""
    lists: dict[str, list[str]] = {}
    renumbered = set()
    for parameter, path in zip(callee.parameters, paths, strict=True):
        if path and parameter.name.endswith("]"):
            holder = parameter.name.rpartition("[")[0]
            lists.setdefault(holder, []).append(path)
            if not path.endswith(_below_argument(parameter.name)):
                renumbered.add(holder)
    if call.origin.stack and call.origin.stack[0].library:
        return bool(renumbered)
    return any(_holds(lists[holder], argument) for holder in renumbered for argument in arguments)


def _holds(paths: list[str], argument: list[str]) -> bool:
    wanted = set(argument)
    return [each for each in paths if each in wanted] == argument

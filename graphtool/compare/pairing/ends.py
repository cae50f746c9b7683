"""Pair the inputs and the outputs. A module that has a new name or number takes its weights and their state along."""

from collections.abc import Callable, Hashable, Sequence

from graphtool.compare.pairing.matching import by_key
from graphtool.compare.pairing.modules import ModulePairs
from graphtool.compare.pairing.sides import Side, Vertex
from graphtool.ir import Literal
from graphtool.program.input_uses import steps_of
from graphtool.support.sequences import shared_length

WeightPath = tuple[str, ...]


def pair_inputs(old: Side, new: Side, modules: ModulePairs) -> None:
    renames = _renamed_weights(old, modules)
    # A weight of a call that has gone may have the name that another one has now.
    paths = {each: _translated(_path_of(each), renames) for each in old.inputs}
    moved = [each for each in old.inputs if paths[each] != _path_of(each)]
    paths |= {each: _path_of(each) for each in new.inputs}
    for ones in (moved, old.inputs):
        _pair_unique(ones, new.inputs, paths.__getitem__)
    blurred = {each: _without_indices_before_the_name(path) for each, path in paths.items()}
    _pair_unique(old.inputs, new.inputs, blurred.__getitem__)
    if len(old.inputs) == len(new.inputs):
        pair_in_order(old.inputs, new.inputs)


def are_in_place(old: Sequence[Vertex], new: Sequence[Vertex]) -> bool:
    return [each.partner for each in old] == list(new)


def pair_outputs_by_name(old: Side, new: Side) -> None:
    """Once the inputs have moved, names and positions of outputs are no surer than what the outputs hold."""
    if are_in_place(old.inputs, new.inputs) and len(old.outputs) == len(new.outputs):
        _pair_unique(old.outputs, new.outputs, _name)
        if all(one.partner in (None, other) for one, other in zip(old.outputs, new.outputs, strict=True)):
            pair_in_order(old.outputs, new.outputs)


def pair_outputs_by_source(old: Side, new: Side) -> None:
    if are_in_place(old.inputs, new.inputs):
        _pair_unique(old.outputs, new.outputs, _key_name)
    for ones, others in by_key(_unpaired(old.outputs), _unpaired(new.outputs), _source, _source):
        pair_in_order(ones, others)
    _pair_unique(old.outputs, new.outputs, _name)


def _source(output: Vertex) -> Hashable:
    if not output.reads or isinstance(read := output.reads[0], Literal):
        return tuple(output.reads)
    return read[0] if output.is_new else read[0].partner, read[1]


def _path_of(vertex: Vertex) -> WeightPath:
    return tuple(steps_of(vertex.name))


def _name(vertex: Vertex) -> str:
    return vertex.name


def _key_name(vertex: Vertex) -> Hashable:
    """An index is a position, and no name."""
    return vertex if vertex.name.endswith("]") else vertex.name


def _renamed_weights(old: Side, modules: ModulePairs) -> dict[WeightPath, WeightPath]:
    """Without the argument, since an optimiser's state ends as the weight's path does."""
    renames: dict[WeightPath, WeightPath] = {}
    for call in old.graph.modules.walk():
        other = modules.partners.get(call)
        if other and modules.weights(call) != modules.weights(other) and not modules.children(call):
            before, after = _by_name_within(modules.weights(call)), _by_name_within(modules.weights(other))
            for name in before.keys() & after.keys():
                if before[name] and before[name] != after[name]:
                    renames.setdefault(before[name], after[name])
    return renames


def _by_name_within(weights: Sequence[str]) -> dict[WeightPath, WeightPath]:
    """Each path, by what is left of it within the module that holds them all."""
    paths = [tuple(steps_of(name)[1:]) for name in weights]
    home = min(shared_length(paths), min(map(len, paths), default=1) - 1)
    return {path[home:]: path for path in paths}


def _translated(path: WeightPath, renames: dict[WeightPath, WeightPath]) -> WeightPath:
    for start in range(1, len(path)):
        for end in (len(path), len(path) - 1):
            if path[start:end] in renames:
                return (*path[:start], *renames[path[start:end]], *path[end:])
    return path


def _without_indices_before_the_name(path: WeightPath) -> WeightPath:
    """A new link in a chain of optimisers renumbers the states of the others."""
    first = next((position for position, key in enumerate(path) if key.isdecimal()), len(path))
    last = next((position for position in range(first, len(path)) if not path[position].isdecimal()), first)
    return (*path[:first], *path[last:])


def _unpaired(vertices: Sequence[Vertex]) -> list[Vertex]:
    return [each for each in vertices if not each.partner]


def _pair_unique(ones: Sequence[Vertex], others: Sequence[Vertex], key: Callable[[Vertex], Hashable]) -> None:
    for before, after in by_key(_unpaired(ones), _unpaired(others), key, key):
        if len(before) == len(after) == 1:
            pair_in_order(before, after)


def pair_in_order(ones: Sequence[Vertex], others: Sequence[Vertex]) -> None:
    for one, other in zip(_unpaired(ones), _unpaired(others), strict=False):
        one.partner, other.partner = other, one

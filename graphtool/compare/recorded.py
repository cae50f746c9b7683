"""Reduce two modules to what both of them recorded, so that an old snapshot of unchanged code is no change."""

from collections import defaultdict
from collections.abc import Callable

from graphtool.compare.recorded_frameworks import rewired, with_ties_of, without_later_facts
from graphtool.ir import Attributes, Computation, Module, Node, Operand, lookup
from graphtool.ir.dialects.annotations import (
    CALLBACK_CODE,
    COMPACT,
    CONTEXT,
    DONATION,
    EXACT,
    FROM_PROTO,
    INNER_DONATION,
    RESULT_NAMES,
    RESULT_TREE,
    SINCE_VERSION_3,
    STATIC_INTEGERS,
    UNUSED_INPUTS,
)
from graphtool.ir.dialects.attributes import DECLARED_COST, HOST_CALLBACKS
from graphtool.ir.dialects.concealing import is_concealed, with_concealed
from graphtool.ir.dialects.ops import constant_value, tuple_index

_COMPILE_OPTIONS = ("allow_spmd_sharding_propagation_", "num_partitions", "replica_count", "alias_passthrough_params")
_ELIDED = "[...]"


def as_both_recorded(old: Module, new: Module) -> tuple[Module, Module]:
    if not (old.producer and new.producer):
        old, new = _as_a_dump(old), _as_a_dump(new)
    if lookup(old.attributes, FROM_PROTO) or lookup(new.attributes, FROM_PROTO):
        old, new = _as_a_proto(old), _as_a_proto(new)
    if lookup(old.attributes, COMPACT) or lookup(new.attributes, COMPACT):
        old, new = _as_compact_text(old), _as_compact_text(new)
    old, new = _with_constants_elided(old, like=new), _with_constants_elided(new, like=old)
    earlier, later = sorted((old, new), key=lambda module: module.version)
    if earlier.version < 3 <= later.version:
        old, new = _as_version_2(old, later), _as_version_2(new, later)
    if earlier.version < 2 <= later.version:
        old, new = _with_recorded_donation(old, new), _with_recorded_donation(new, old)
        old, new = with_ties_of(new, old), with_ties_of(old, new)
        old, new = _as_version_1(old), _as_version_1(new)
    return old, new


def _as_a_dump(module: Module) -> Module:
    """A dump does not say what its callbacks are, or what its result holds besides arrays."""
    unsaid = HOST_CALLBACKS, CALLBACK_CODE, STATIC_INTEGERS
    return module._replace(attributes=_without(module.attributes, lambda key: key.startswith(unsaid)))


def _as_a_proto(module: Module) -> Module:
    return module._replace(attributes=_without(module.attributes, lambda key: key.startswith(_COMPILE_OPTIONS)))


def _as_compact_text(module: Module) -> Module:
    return module._replace(computations={name: _with_bare_elements(each) for name, each in module.computations.items()})


def _with_bare_elements(computation: Computation) -> Computation:
    """One `get-tuple-element` for each element that is used, with nothing but its index."""
    used = set(computation.outputs)
    for node in reversed(computation.nodes):
        if node.name in used or tuple_index(node) is None:
            used.update(node.operands, node.after)
    firsts: dict[tuple[Operand, int], str] = {}
    same: dict[Operand, Operand] = {}
    nodes = []
    for node in computation.nodes:
        if (index := tuple_index(node)) is None:
            nodes.append(node._replace(after=tuple(str(same.get(each, each)) for each in node.after)))
        elif node.name in used:
            source = same.get(node.operands[0], node.operands[0])
            same[node.name] = firsts.setdefault((source, index), node.name)
            if same[node.name] == node.name:
                results = tuple(each._replace(details=()) for each in node.results)
                nodes.append(node._replace(results=results, attributes=(("index", str(index)),), after=()))
    return rewired(computation._replace(nodes=tuple(nodes)), same)


def has_elided_constant(module: Module) -> bool:
    return any(value == _ELIDED for _, value in _constants(module))


def _constants(module: Module) -> set[tuple[str, str]]:
    """The type and the value of each."""
    nodes = (node for each in module.computations.values() for node in each.nodes if not node.operands)
    return {(node.results[0].type, value) for node in nodes if node.results and (value := constant_value(node))}


def _with_constants_elided(module: Module, like: Module) -> Module:
    """A dump's text leaves out the large constants that its proto, and the function that it came from, have."""
    known = _constants(like)
    types = {type_ for type_, value in known if value == _ELIDED}
    if not types or has_elided_constant(module):
        return module

    def elided(node: Node) -> Node:
        value = constant_value(node)
        if not (value and node.results) or node.results[0].type not in types or (node.results[0].type, value) in known:
            return node
        return node._replace(
            attributes=tuple((key, _ELIDED if key == "value" else text) for key, text in node.attributes)
        )

    return module.with_nodes(elided)


def _as_version_2(module: Module, newer: Module) -> Module:
    """It lacked some attributes, and wrote out what `newer` conceals."""
    concealed_keys: dict[str, set[str]] = defaultdict(set)
    for computation in newer.computations.values():
        for node in computation.nodes:
            concealed_keys[node.op].update(key for key, text in node.attributes if is_concealed(text))

    def reduced(node: Node) -> Node:
        attributes = with_concealed(node.attributes, concealed_keys[node.op])
        return node._replace(attributes=_without(attributes, SINCE_VERSION_3.__contains__))

    return module._replace(attributes=_without(module.attributes, SINCE_VERSION_3.__contains__)).with_nodes(reduced)


def _as_version_1(module: Module) -> Module:
    return without_later_facts(_without_annotations(module).with_nodes(_with_devices_apart))


def _with_devices_apart(node: Node) -> Node:
    """Version 1 took the comma in `replica_groups=mesh[…], device_ids=…` for the end of the attribute."""
    groups, comma, devices = lookup(node.attributes, "replica_groups").partition(", device_ids=")
    if not comma:
        return node
    attributes = dict(node.attributes) | {"replica_groups": groups, "device_ids": devices}
    return node._replace(attributes=tuple(attributes.items()))


def _without_annotations(module: Module) -> Module:
    def is_added(key: str) -> bool:
        return key.startswith(CONTEXT) or key.endswith(EXACT) or key == DECLARED_COST

    own = _without(module.attributes, lambda key: is_added(key) or key in (RESULT_NAMES, RESULT_TREE, UNUSED_INPUTS))
    module = module._replace(attributes=own)
    return module.with_nodes(lambda node: node._replace(attributes=_without(node.attributes, is_added)))


def _with_recorded_donation(module: Module, other: Module) -> Module:
    """Version 1 lost a donation that an inner `jit` asked for, and kept any other."""
    if not lookup(module.attributes, INNER_DONATION) or _donates(other):
        return module
    is_donation = DONATION.__contains__
    parameters = tuple(each._replace(details=_without(each.details, is_donation)) for each in module.main.parameters)
    computations = module.computations | {module.entry: module.main._replace(parameters=parameters)}
    return module._replace(attributes=_without(module.attributes, is_donation), computations=computations)


def _donates(module: Module) -> bool:
    details = [pair for each in module.main.parameters for pair in each.details]
    return any(key in DONATION for key, _ in (*module.attributes, *details))


def _without(attributes: Attributes, is_dropped: Callable[[str], bool]) -> Attributes:
    return tuple(pair for pair in attributes if not is_dropped(pair[0]))

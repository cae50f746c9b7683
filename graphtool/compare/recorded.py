"""Leave out of both modules what either could not record, so that a dump or an old file is no change."""

from collections import defaultdict
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cache

from graphtool.ir import Attributes, Computation, Module, Node, Operand, lookup
from graphtool.ir.dialects.annotations import CALLBACK_CODE, COMPACT, CONCEALMENT, FROM_PROTO, STATIC_INTEGERS
from graphtool.ir.dialects.attributes import HOST_CALLBACKS
from graphtool.ir.dialects.concealing import is_concealed, with_concealed
from graphtool.ir.dialects.ops import constant_value, tuple_index

# What its callbacks are, and what its result holds besides arrays.
_NOT_IN_A_DUMP = frozenset({f"{HOST_CALLBACKS}*", CALLBACK_CODE, STATIC_INTEGERS})
# The options that it is compiled with.
_NOT_IN_A_PROTO = frozenset(
    {"allow_spmd_sharding_propagation_*", "num_partitions", "replica_count", "alias_passthrough_params"}
)
_ELIDED = "[...]"


def as_both_recorded(old: Module, new: Module) -> tuple[Module, Module]:
    unrecorded = old.unrecorded | new.unrecorded
    if CONCEALMENT in unrecorded:
        old, new = _concealed(old, like=new), _concealed(new, like=old)
    if lookup(old.attributes, COMPACT) or lookup(new.attributes, COMPACT):
        old, new = _as_compact_text(old), _as_compact_text(new)
    old, new = _with_constants_elided(old, like=new), _with_constants_elided(new, like=old)
    of_modules = unrecorded | _not_in_its_form(old) | _not_in_its_form(new)
    return _without(old, of_modules, unrecorded), _without(new, of_modules, unrecorded)


def _not_in_its_form(module: Module) -> frozenset[str]:
    if lookup(module.attributes, FROM_PROTO):
        return _NOT_IN_A_DUMP | _NOT_IN_A_PROTO
    return frozenset() if module.producer else _NOT_IN_A_DUMP


def _without(module: Module, own_keys: frozenset[str], nodes_keys: frozenset[str]) -> Module:
    @cache
    def kept(attributes: Attributes, dropped: Collection[str]) -> Attributes:
        return tuple(pair for pair in attributes if not any(fnmatchcase(pair[0], each) for each in dropped))

    if nodes_keys:
        module = module.with_nodes(lambda node: node._replace(attributes=kept(node.attributes, nodes_keys)))
    return module._replace(attributes=kept(module.attributes, own_keys))


def _concealed(module: Module, like: Module) -> Module:
    """One side may have as plain text what the other has as a digest of that text."""
    keys: dict[str, set[str]] = defaultdict(set)
    for computation in like.computations.values():
        for node in computation.nodes:
            keys[node.op].update(key for key, text in node.attributes if is_concealed(text))
    return module.with_nodes(lambda node: node._replace(attributes=with_concealed(node.attributes, keys[node.op])))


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
    rewired = tuple(node._replace(operands=tuple(same.get(each, each) for each in node.operands)) for node in nodes)
    return computation._replace(nodes=rewired, outputs=tuple(same.get(each, each) for each in computation.outputs))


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

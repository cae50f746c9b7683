"""Tell whether a module already has all its collectives, or XLA has yet to add some when it partitions."""

import re

from graphtool.ir import Attributes, Module, Node
from graphtool.ir.dialects import meshes
from graphtool.ir.dialects.ops import common_name
from graphtool.ir.dialects.shardings import has_local_types

NOT_PARTITIONED = 'XLA adds collectives when it partitions this program, so set stage = "optimized"'

_MANUAL_REGIONS = ("shard_map", "manual_computation")
_CALLS = ("jit", "pjit", "call", "closed_call")
# A mesh that has axes, as each dialect spells one.
_MESH = re.compile(r"Mesh\(['\"]| on \(\w|\d@|#sdy\.|<@|devices=\[|mesh\[")


def may_gain_collectives(module: Module) -> bool:
    if has_local_types(module):
        return False
    computations = module.computations.values()
    if any(_names_a_mesh(each.details) for each in module.main.parameters):
        return True
    sharded = [node for each in computations for node in each.nodes if _states_a_sharding(node)]
    if len(sharded) == 1 and sharded[0] is _only_op(module) and common_name(sharded[0].op) in _MANUAL_REGIONS:
        return False  # the code calls every collective itself
    return bool(sharded) or (meshes.device_count(module, ()) or 1) > 1


def _states_a_sharding(node: Node) -> bool:
    return _names_a_mesh(node.attributes) or any(_names_a_mesh(each.details) for each in node.results)


def _names_a_mesh(attributes: Attributes) -> bool:
    return any(_MESH.search(text) for key, text in attributes if re.search("shard|mesh|devices|frontend", key))


def _only_op(module: Module) -> Node | None:
    """The one op of the entry, seen through the calls around it."""
    nodes = module.main.nodes
    while len(nodes) == 1 and common_name(nodes[0].op) in _CALLS and nodes[0].calls:
        nodes = module.computations[nodes[0].calls[0].computation].nodes
    return nodes[0] if len(nodes) == 1 else None

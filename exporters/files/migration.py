"""Bring a graph that was saved in an earlier format up to date. Nothing else looks at a format's version.

What an old file has in another form is rewritten. What it lacks is listed in `Module.unrecorded`, and a diff then
leaves that out of both sides.
"""

from graphtool.ir import Module, Node, lookup
from graphtool.ir.dialects.annotations import (
    CALLBACK_CODE,
    CONCEALMENT,
    CONTEXT,
    DONATED_INPUTS,
    EXACT,
    INPUT_TREE,
    RESULT_NAMES,
    RESULT_TREE,
    RULE,
    STATIC_INTEGERS,
    UNUSED_INPUTS,
)
from graphtool.ir.dialects.attributes import DECLARED_COST
from graphtool.ir.dialects.concealing import with_callbacks_concealed

_ADDED_IN_2 = frozenset({f"{CONTEXT}*", f"*{EXACT}", DECLARED_COST, RESULT_NAMES, RESULT_TREE, UNUSED_INPUTS})
_ADDED_IN_3 = frozenset({RULE, CALLBACK_CODE, STATIC_INTEGERS, DONATED_INPUTS, CONCEALMENT})
# It only said where a donation came from. The donation itself is still compared.
_DROPPED_IN_3 = frozenset({"inner_donation"})


def migrated(module: Module) -> Module:
    if module.version < 2:
        module = module.with_nodes(_with_whole_replica_groups)._replace(unrecorded=_ADDED_IN_2)
        if not module.producer.startswith("jax "):
            # The other frameworks' inputs were named by their position.
            module = module._replace(unrecorded=module.unrecorded | {INPUT_TREE})
    if module.version < 3:
        module = with_callbacks_concealed(module)._replace(unrecorded=module.unrecorded | _ADDED_IN_3 | _DROPPED_IN_3)
    return module


def _with_whole_replica_groups(node: Node) -> Node:
    """Version 1 took the comma in `replica_groups=mesh[…], device_ids=…` for the end of the attribute."""
    groups, devices = lookup(node.attributes, "replica_groups"), lookup(node.attributes, "device_ids")
    if not (groups and devices):
        return node
    attributes = dict(node.attributes) | {"replica_groups": f"{groups}, device_ids={devices}"}
    del attributes["device_ids"]
    return node._replace(attributes=tuple(attributes.items()))

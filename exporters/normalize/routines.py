"""Name the library's function that made an op, as its user would.

_softmax < softmax < Attention.__call__                  softmax
tree_norm < clip.<locals>.update < chain.<locals>.update    clip
"""

import re
from collections.abc import Iterable

from graphtool.ir import Frame, Module, Node
from graphtool.ir.dialects.attributes import called_function

_COUNTER = re.compile(r"([._]\d+)+$")
_CLOSURE = ".<locals>."


def routine_in(stack: Iterable[Frame]) -> str:
    """The outermost public one that the user's code or a method called. Methods belong to layers."""
    called = []
    for frame in stack:
        name, closure, _ = frame.function.partition(_CLOSURE)
        if not frame.library or "." in name or name in ("__call__", "forward"):
            break
        if name.isidentifier() and not name.startswith("_"):
            called.append((name, closure))
    routine = ""
    # Closures that only pass a call on are how a library composes its parts, and the last is the one that works.
    for name, closure in reversed(called):
        if not closure:
            return routine or name
        routine = name
    return routine


def name_jitted_routines(module: Module) -> Module:
    """JAX's own frames are not kept, but it jits many of its functions: `jnp.where` calls `_where`."""
    computations = dict(module.computations)
    for name, computation in module.computations.items():
        nodes = tuple(_named(node, module) if node.calls else node for node in computation.nodes)
        computations[name] = computation._replace(nodes=nodes)
    return module._replace(computations=computations)


def _named(node: Node, module: Module) -> Node:
    if node.origin.routine or node.calls[0].role != "call":
        return node
    callee = module.computations[node.calls[0].computation]
    name = called_function(node) if module.dialect == "jaxpr" else _COUNTER.sub("", callee.original or callee.name)
    # A function of the user's is a layer, or calls some.
    if not name.isidentifier() or name == "closed_call" or any(each.origin.layers for each in callee.nodes):
        return node
    return node.with_origin(node.origin._replace(routine=name.lstrip("_")))

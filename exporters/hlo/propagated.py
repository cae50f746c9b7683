"""Find the sharding that XLA gave each tagged op, in the module that it is about to partition.

A tag stands in an op's name, where XLA keeps it: `<3>/while/body/<9>/mul` was made for op 9, in a call made by op 3.
Several instructions may have been made for one op. Its results are those that none of the others reads.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from graphtool.ir import Computation, Module, Node, Value, lookup
from graphtool.ir.dialects.ops import common_name
from graphtool.ir.dialects.shardings import StatedShardings, replicated, sizes_in
from graphtool.ir.placement import Leaves, Mesh, Sharding
from graphtool.ir.types import leaves_of
from graphtool.program.calling import runs_of

OpTags = tuple[int, ...]
Made = tuple[str, str, Sharding]
"""An op's common name, and the type and the sharding of one array that it makes."""

_TAG = re.compile(r"<(\d+)>")


def tag(number: int) -> str:
    return f"<{number}>"


def tags_in(node: Node) -> OpTags:
    """XLA joins the names of ops that it merges, and puts their callers before the first."""
    return tuple(map(int, _TAG.findall(re.split("[;:]", lookup(node.origin.metadata, "op_name"))[0])))


def joined(outer: OpTags, inner: OpTags) -> OpTags:
    """An op's name may or may not repeat its callers'."""
    return tuple(dict.fromkeys(outer + inner))


class Propagated:
    def __init__(self, module: Module, meshes: Sequence[Mesh]) -> None:
        self._module = module
        self._stated = StatedShardings(module, meshes)
        self.made: defaultdict[OpTags, set[Made]] = defaultdict(set)
        """All that was made for each op."""
        self.results: defaultdict[OpTags, set[Made]] = defaultdict(set)
        self._read(module.main, ())
        self._seen = {each for tags in self.made for each in tags}
        self.inputs = [(each, self._leaves(each)) for each in module.main.parameters]
        values = [*module.main.parameters, *(node.results[0] for node in module.main.nodes)]
        root = next(each for each in values if each.name == module.main.outputs[0])
        self.outputs = tuple(zip(leaves_of(root.type), self._leaves(root), strict=True))

    def within(self, outer: OpTags, own: OpTags) -> OpTags:
        """Without the callers that left no trace, such as a loop of one trip."""
        *callers, last = joined(outer, own) or (-1,)
        return (*(each for each in callers if each in self._seen), last)

    def _leaves(self, value: Value) -> Leaves:
        if text := lookup(value.details, "sharding"):
            return self._stated.read(text, value.type)
        # The partitioner replicates what has no sharding.
        return tuple(
            None if (sizes := sizes_in(each)) is None else replicated(len(sizes)) for each in leaves_of(value.type)
        )

    def _read(self, computation: Computation, outer: OpTags) -> None:
        paths: dict[object, OpTags] = {}
        nodes = []
        for node in computation.nodes:
            paths[node.name] = path = joined(outer, tags_in(node))
            # A copy that reshards an op's result for some reader takes that op's name.
            if node.op != "copy" or paths.get(node.operands[0]) != path:
                nodes.append(node)
            for call in node.calls:
                if runs_of(node, call) != 0:
                    self._read(self._module.computations[call.computation], path)
        steps: set[object] = set()
        for node in nodes:
            path = paths[node.name]
            steps.update(each for each in node.operands if each in paths and path[: len(paths[each])] == paths[each])
        for node in nodes:
            path, (value,) = paths[node.name], node.results
            leaves = zip(leaves_of(value.type), self._leaves(value), strict=True)
            if path and (node.op != "tuple" or lookup(value.details, "sharding")):
                made = {(common_name(node.op), type_, sharding) for type_, sharding in leaves if sharding}
                self.made[path] |= made
                if node.op in ("while", "conditional") or (node.name not in steps and path != outer):
                    self.results[path] |= made

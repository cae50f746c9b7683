"""The side pane: the modules, and then the computations and scopes. A branch is filled when it is first opened."""

from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from graphtool.ir.syntax import printable
from graphtool.program.node_names import shown_name
from graphtool.program.program import Place, Program
from graphtool.program.sites import path_of

if TYPE_CHECKING:
    from graphtool.program.module_calls import ModuleCall

_MAX_CALLEES = 60


class Subtree(NamedTuple):
    computation: str
    path: tuple[str, ...] = ()
    """The phase, if there is one, and the named scopes."""
    callees: tuple[str, ...] = ()
    """For a branch that only holds some of a long list of computations."""
    is_of_modules: bool = False
    call: "ModuleCall | None" = None
    """None for the branch that holds the outermost modules."""


def places_in(program: Program, branch: Subtree) -> list[Place]:
    if branch.call:
        return program.places_of(program.modules.ops_in(branch.call))
    places, depth = program.places(branch.computation), len(branch.path)
    return [place for place in places if path_of(program.node(place))[:depth] == branch.path] if depth else places


def _scopes_in(parent: TreeNode[Subtree]) -> list[TreeNode[Subtree]]:
    return [each for each in parent.children if each.data and not each.data.is_of_modules]


class ScopeTree(Tree[Subtree]):
    def __init__(self) -> None:
        super().__init__("", id="scopes")
        self.guide_depth = 2
        self.auto_expand = False

    def load(self, program: Program) -> None:
        self.program = program
        self.reset(Text(printable(shown_name(program.module, program.module.main))), Subtree(program.module.entry))
        if program.has_modules:
            self._open(self.root.add(Text("modules", "cyan"), Subtree(program.module.entry, is_of_modules=True)))
        self._fill(self.root)
        self._add_callees(self.root, program.uncalled)
        self.root.expand()
        if len(scopes := _scopes_in(self.root)) == 1 and scopes[0].allow_expand:
            self._open(scopes[0])

    def _open(self, branch: TreeNode[Subtree]) -> None:
        """And an only child too: a model's own name wraps all of it, and says nothing."""
        self._fill(branch)
        branch.expand()
        if len(branch.children) == 1 and branch.children[0].allow_expand:
            self._open(branch.children[0])

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Subtree]) -> None:
        if not event.node.children:
            self._fill(event.node)

    def _fill(self, parent: TreeNode[Subtree]) -> None:
        assert parent.data
        if parent.data.is_of_modules:
            self._add_modules(parent, parent.data)
            return
        name, path, callees, *_ = parent.data
        scopes: dict[str, bool] = {}
        called = dict.fromkeys(callees)
        nodes = () if callees else self.program.module.computations[name].nodes
        for node in nodes:
            own = path_of(node)
            if own == path:
                called |= {call.computation: None for call in node.calls}
            elif own[: len(path)] == path:
                scopes[own[len(path)]] = (
                    scopes.get(own[len(path)], False) or len(own) > len(path) + 1 or bool(node.calls)
                )
        for scope, has_parts in scopes.items():
            parent.add(Text(printable(scope)), Subtree(name, (*path, scope)), allow_expand=has_parts)
        self._add_callees(parent, list(called))

    def _add_modules(self, parent: TreeNode[Subtree], branch: Subtree) -> None:
        modules = self.program.modules
        outer = f"{modules.path(branch.call)}." if branch.call else ""
        for call in modules.calls_in(branch.call or modules.root):
            name = modules.name(call)
            own = branch._replace(path=(name,), call=call)
            parent.add(Text(printable(name.removeprefix(outer))), own, allow_expand=bool(modules.calls_in(call)))

    def _add_callees(self, parent: TreeNode[Subtree], names: list[str]) -> None:
        assert parent.data
        if len(names) > _MAX_CALLEES:
            size = max(_MAX_CALLEES, -(-len(names) // _MAX_CALLEES))
            for start in range(0, len(names), size):
                some = tuple(names[start : start + size])
                parent.add(Text(f"calls {start + 1}-{start + len(some)}", "dim"), parent.data._replace(callees=some))
            return
        for name in names:
            computation = self.program.module.computations[name]
            has_parts = any(node.calls or path_of(node) for node in computation.nodes)
            parent.add(
                Text(f"@{printable(shown_name(self.program.module, computation))}", "magenta"),
                Subtree(name),
                allow_expand=has_parts,
            )

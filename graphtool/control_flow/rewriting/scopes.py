"""Declare the variables of the functions that blocks become, so that each name still means the same variable."""

import ast
from collections.abc import Sequence

from graphtool.control_flow.rewriting.names import Names, bound, declared, in_scope, parameters
from graphtool.control_flow.rewriting.syntax import define, load


class Scopes:
    """For the blocks of one function of the user's."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._function = function
        self._globals = declared(function.body, ast.Global)
        self._nonlocals = declared(function.body, ast.Nonlocal)
        self.outer = self._globals | self._nonlocals
        self._shared: dict[ast.AST, Names] = {}

    def assigned(self, body: Sequence[ast.stmt]) -> Names:
        """By the body itself, or by the blocks defined in it."""
        nodes = list(in_scope(body))
        own_blocks = {node.name for node in nodes if isinstance(node, ast.FunctionDef) and node in self._shared}
        return (bound(body) - own_blocks).union(*(self._shared.get(node, ()) for node in nodes))

    def block(self, name: str, body: list[ast.stmt], needed: Names, *arguments: str) -> ast.FunctionDef:
        """A variable that is `needed` neither before the block nor after it becomes the block's own."""
        assigned = self.assigned(body)
        shared = assigned & needed
        own = assigned - shared - bound(body) - set(arguments)
        definition = define(
            name, [*_declarations(shared & self._globals, shared - self._globals, own), *body], *arguments
        )
        self._shared[definition] = shared
        return definition

    def whole(self, body: list[ast.stmt], needed: Names) -> list[ast.stmt]:
        """The function's own body. `needed` is what it may read before it is set."""
        own = self.assigned(body) | (needed & bound(self._function.body))
        own -= self.outer | bound(body) | set(parameters(self._function.args))
        start = int(ast.get_docstring(self._function) is not None)
        return [*body[:start], *_declarations(self._globals, self._nonlocals, own), *body[start:]] or [ast.Pass()]


def _declarations(globals_: Names, nonlocals: Names, own: Names) -> list[ast.stmt]:
    """An annotation makes a variable local and gives it no value."""
    statements: list[ast.stmt] = []
    if globals_:
        statements.append(ast.Global(sorted(globals_)))
    if nonlocals:
        statements.append(ast.Nonlocal(sorted(nonlocals)))
    return statements + [ast.AnnAssign(ast.Name(name, ast.Store()), load("object"), None, 1) for name in sorted(own)]

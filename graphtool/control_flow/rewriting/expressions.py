"""Rewrite the expressions that ask a value for its truth.

a if 0 < x < 5 else b    becomes    ag.if_(ag.both(0 < x, lambda: x < 5), lambda: a, lambda: b)
"""

import ast
import copy
from collections.abc import Callable, Container
from typing import TypeVar

from graphtool.control_flow.rewriting import items
from graphtool.control_flow.rewriting.names import bound, in_scope, parameters
from graphtool.control_flow.rewriting.syntax import Builder, lambda_, load, placed

_Node = TypeVar("_Node", bound=ast.AST)
_ITERABLES = ("range", "enumerate", "zip", "reversed")
_INSPECTING = ("isinstance", "type", "str", "repr", "format")
# These act on the function that they stand in, so they cannot move into a lambda.
_IMMOVABLE = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)


class Expressions(ast.NodeTransformer):
    def __init__(
        self,
        function: ast.FunctionDef | ast.Lambda,
        build: Builder,
        shadowed: Container[str],
        nested: Callable[[ast.FunctionDef], ast.FunctionDef],
    ) -> None:
        """`shadowed` names what is not the builtin here, and `nested` rewrites a function defined in this one."""
        self._build, self._shadowed, self._nested = build, shadowed, nested
        self._receiver = next(iter(parameters(function.args)), "")
        self._flags = bound(
            each for each in ast.walk(function) if isinstance(each, ast.Assign) and _is_flag(each.value)
        )
        self._assigned_into = items.assigned_into(function)
        # What is only printed may be a tracer.
        self._is_shown = False

    def rewrite(self, node: _Node) -> _Node:
        """The original stays as it is, since the analyses read it again."""
        rewritten: _Node = self.visit(copy.deepcopy(node))
        return rewritten

    def test(self, node: ast.expr) -> ast.expr:
        """For where only the truth of the value is used."""
        return self._test(copy.deepcopy(node))

    def iterable(self, node: ast.expr) -> ast.expr:
        return self._iterable(self.rewrite(node))

    def _iterable(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Call) and (name := self._builtin(node.func)) in _ITERABLES:
            node.func = placed(self._build.operator(f"{name}_"), node)
            node.args = [self._iterable(each) for each in node.args]
        return node

    def _builtin(self, node: ast.expr) -> str:
        return node.id if isinstance(node, ast.Name) and node.id not in self._shadowed else ""

    def _test(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Compare):
            return self._comparison(node, "both")
        if isinstance(node, ast.BoolOp) and _can_wait(*node.values[1:]):
            return self._lazily("both" if isinstance(node.op, ast.And) else "either", node, self._test)
        rewritten: ast.expr = self.visit(node)
        return rewritten

    def _lazily(self, operator: str, node: ast.BoolOp, rewrite: Callable[[ast.expr], ast.expr]) -> ast.expr:
        first, *rest = map(rewrite, node.values)
        return placed(self._build.call(operator, first, *(placed(lambda_(each), each) for each in rest)), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if not _can_wait(*node.values[1:]):
            return self.generic_visit(node)
        return self._lazily("and_" if isinstance(node.op, ast.And) else "or_", node, self.visit)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return placed(self._build.call("not_", self._test(node.operand)), node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _can_wait(node.body, node.orelse):
            return self.generic_visit(node)
        branches = [placed(lambda_(self.visit(each)), each) for each in (node.body, node.orelse)]
        return placed(self._build.call("if_", self._test(node.test), *branches), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        return self._comparison(node, "and_")

    def _comparison(self, node: ast.Compare, operator: str) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ops[0], (ast.Is, ast.IsNot)) and _is_flag(node.comparators[0]):
            node.left = self.known(node.left)
        if len(node.ops) == 1 or not _can_wait(*node.comparators[1:]):
            return node
        return placed(self._chain(node.left, node.ops, node.comparators, operator), node)

    def _chain(self, left: ast.expr, ops: list[ast.cmpop], rights: list[ast.expr], operator: str) -> ast.expr:
        if len(ops) == 1:
            return ast.Compare(left, ops, rights)
        if not isinstance(rights[0], (ast.Name, ast.Constant)):
            # The middle is compared twice, but computed once, and after the left.
            names = self._build.name("left"), self._build.name("middle")
            chain = self._chain(load(names[0]), ops, [load(names[1]), *rights[1:]], operator)
            return ast.Call(lambda_(chain, *names), [left, rights[0]], [])
        rest = self._chain(rights[0], ops[1:], rights[1:], operator)
        return self._build.call(operator, ast.Compare(left, ops[:1], rights[:1]), lambda_(rest))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, was_shown = self._builtin(node.func), self._is_shown
        self._is_shown = was_shown or name == "print"
        self.generic_visit(node)
        self._is_shown = was_shown
        if name in _INSPECTING and node.args and not isinstance(node.args[0], ast.Starred):
            node.args[0] = self.known(node.args[0])
        elif name == "print":
            node.func = placed(self._build.operator("print_"), node)
        elif (
            name in ("max", "min")
            and not node.keywords
            and sum(not isinstance(each, ast.Starred) for each in node.args) > 1
        ):
            node.func = placed(self._build.operator(f"{name}_"), node)
        elif name == "super" and not node.args and self._receiver:
            # Alone it takes the first argument of the function that it stands in, which may now be a branch.
            node.args = [placed(load(each), node) for each in ("__class__", self._receiver)]
        return node

    def known(self, node: ast.expr) -> ast.expr:
        return node if self._is_shown else placed(self._build.call("known", node), node)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        node.value = self.known(self.visit(node.value))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        adds_flags = isinstance(node.op, (ast.Add, ast.Sub)) and all(
            _is_flag(each) or (isinstance(each, ast.Name) and each.id in self._flags)
            for each in (node.left, node.right)
        )
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and isinstance(node.left, ast.Constant) and isinstance(node.left.value, str):
            if isinstance(node.right, ast.Tuple):
                node.right.elts = [
                    each if isinstance(each, ast.Starred) else self.known(each) for each in node.right.elts
                ]
            else:
                node.right = self.known(node.right)
        if adds_flags:
            node.left = placed(self._build.call("number", node.left), node)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if items.assigns_item(node):
            return items.as_place(self._target(node), self._build)
        is_read = items.may_be_traced_read(node, self._assigned_into)
        self.generic_visit(node)
        return items.as_read(node, self._build) if is_read else node

    def _target(self, node: ast.expr) -> ast.expr:
        """The way to the item stays as it is written."""
        if not isinstance(node, (ast.Attribute, ast.Subscript)):
            root: ast.expr = self.visit(node)
            return root
        node.value = self._target(node.value)
        if isinstance(node, ast.Subscript):
            node.slice = self.visit(node.slice)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return self._nested(node)

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # A lambda in a class's body would not see the class's variables.
        node.body = [self._nested(each) if isinstance(each, ast.FunctionDef) else each for each in node.body]
        return node


def _can_wait(*nodes: ast.expr) -> bool:
    return not any(isinstance(each, _IMMOVABLE) for each in in_scope(nodes))


def _is_flag(node: ast.expr) -> bool:
    """Whether it gives a Python bool, whatever its operands."""
    match node:
        case ast.Constant(value=bool()) | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.IfExp():
            return _is_flag(node.body) and _is_flag(node.orelse)
    return False

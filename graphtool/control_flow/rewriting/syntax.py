"""Make new syntax. It all stands on a line of the user's, which is the line that its ops get."""

import ast
from collections.abc import Iterable
from typing import TypeVar

_Node = TypeVar("_Node", bound=ast.AST)


class Builder:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._flags: set[str] = set()
        self.module = self.name("ag")

    def name(self, wanted: str) -> str:
        """One that the user's function does not use."""
        while wanted in self._taken:
            wanted += "_"
        return wanted

    def flag(self, wanted: str) -> str:
        """A new name each time."""
        name, number = self.name(wanted), 1
        while name in self._flags:
            number += 1
            name = self.name(f"{wanted}_{number}")
        self._flags.add(name)
        return name

    def operator(self, name: str) -> ast.expr:

        return ast.Attribute(load(self.module), name, ast.Load())

    def call(self, name: str, *arguments: ast.expr, **named: ast.expr | None) -> ast.Call:
        keywords = [ast.keyword(key, value) for key, value in named.items() if value]
        return ast.Call(self.operator(name), list(arguments), keywords)

    def unused(self, names: Iterable[str]) -> list[ast.stmt]:
        return assign(names, self.operator("UNUSED"))


def load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def assign(names: Iterable[str], value: ast.expr | bool) -> list[ast.stmt]:
    targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in sorted(names)]
    return [ast.Assign(targets, ast.Constant(value) if isinstance(value, bool) else value)] if targets else []


def any_of(flags: Iterable[str]) -> ast.expr:
    first, *rest = map(load, flags)
    for each in rest:
        first = ast.BinOp(first, ast.BitOr(), each)
    return first


def lambda_(body: ast.expr, *parameters: str) -> ast.expr:
    return ast.Lambda(_arguments(parameters), body)


def define(name: str, body: list[ast.stmt], *parameters: str) -> ast.FunctionDef:
    # Parsed, because the fields of a definition differ between Python versions.
    definition = ast.parse(f"def {name}(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    del definition.lineno
    definition.args, definition.body = _arguments(parameters), body or [ast.Pass()]
    return definition


def placed(node: _Node, beside: ast.stmt | ast.expr) -> _Node:
    """Put whatever has no line yet on the first line of `beside`."""
    for each in ast.walk(node):
        if "lineno" in each._attributes and not hasattr(each, "lineno"):
            vars(each).update(lineno=beside.lineno, end_lineno=beside.lineno)
            vars(each).update(col_offset=beside.col_offset, end_col_offset=beside.col_offset)
    return node


def _arguments(names: Iterable[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])

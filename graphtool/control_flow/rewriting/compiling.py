"""From a function's code, through its source, to rewritten code that can take its place."""

import __future__

import ast
import builtins
import copy
import dis
import functools
import itertools
import warnings
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

from graphtool.control_flow.rewriting import items, names
from graphtool.control_flow.rewriting.statements import obstacle, rewritten
from graphtool.control_flow.rewriting.syntax import Builder, placed
from graphtool.usercode.definitions import Definition, codes_in, definitions_of

_PLACEHOLDER = "\0operators"
_TELLING = ("LOAD_", "STORE_", "BINARY_OP", "COMPARE_OP", "IS_OP", "CONTAINS_OP", "UNARY_", "RETURN_CONST")


class NotRewritableError(Exception):
    """Its text completes "… is not converted, because"."""


class Rewritten(NamedTuple):
    code: CodeType
    tree: Definition
    module_name: str
    """What the source calls the operators, or nothing if it uses none."""
    assigns_items: bool
    augments: bool
    """It has a `+=` or the like."""
    watched: Callable[[], CodeType]
    """Gives the code for a call in which some function assigns to items. That also has each result checked."""


def rewrite(function: FunctionType, operators: ModuleType) -> Rewritten:
    code = function.__code__
    definition = _definition(code, function.__globals__)
    if reason := obstacle(definition):
        raise NotRewritableError(reason)
    nodes = list(ast.walk(definition))
    own = {*names.bound(nodes), *(node.arg for node in nodes if isinstance(node, ast.arg)), *code.co_freevars}
    build = Builder(own | {node.id for node in nodes if isinstance(node, ast.Name)})
    tree = rewritten(definition, build, own | (function.__globals__.keys() & vars(builtins)))
    is_same = not any(isinstance(node, ast.Name) and node.id == build.module for node in ast.walk(tree))
    if is_same:
        tree = definition

    def finished(source: Definition) -> CodeType:
        new = _compiled(_Anonymous(build.module).visit(source), code)
        if new.co_freevars != code.co_freevars:
            raise NotRewritableError("it uses a variable only in code that cannot run")
        own_names = {each.co_name for each in codes_in(code)} - {"<lambda>"}
        return _linked(new, code, own_names, operators, is_whole=True)

    return Rewritten(
        code if is_same else finished(copy.deepcopy(tree)),
        tree,
        "" if is_same else build.module,
        any(map(items.assigns_item, nodes)),
        any(isinstance(node, ast.AugAssign) for node in nodes),
        functools.cache(lambda: finished(_CheckedResults(build).visit(copy.deepcopy(tree)))),
    )


def _definition(code: CodeType, globals_: dict[str, object]) -> Definition:
    found = definitions_of(code, globals_)
    if not found:
        raise NotRewritableError("its source cannot be found")
    # pytest compiles its own version of each `assert`.
    is_pytests = any(name.startswith("@py") for each in codes_in(code) for name in (*each.co_varnames, *each.co_names))
    for each in found:
        if is_pytests or _gist(_compiled(each, code)) == _gist(code):
            return each
    raise NotRewritableError("its file has changed since it was imported")


def _gist(code: CodeType) -> list[str]:
    """The names, constants and operators in order. The bytes themselves also depend on the rest of the file."""
    steps = [step for each in codes_in(code) for step in dis.get_instructions(each) if step.opname.startswith(_TELLING)]
    # A nested class holds its qualified name.
    values = [step.argval for step in steps if not isinstance(step.argval, (CodeType, frozenset))]
    return [repr(value) for value in values if "<locals>" not in str(value)]


def _compiled(definition: Definition, original: CodeType) -> CodeType:
    """Inside a function that has its free variables, and a class of the name that mangles its private names."""
    outer = original.co_qualname.split(".")
    classes = [name for name, after in itertools.pairwise(outer) if name.isidentifier() and after != "<locals>"]
    owner = classes[-1] if classes else "_" * 9
    declaration = "pass" if owner in original.co_freevars else f"global {owner}"
    module = ast.parse(f"def outer({', '.join(original.co_freevars)}):\n {declaration}\n class {owner}: pass")
    holder = next(node for node in ast.walk(module) if isinstance(node, ast.ClassDef))
    holder.body = [
        ast.copy_location(ast.Expr(definition), definition) if isinstance(definition, ast.Lambda) else definition
    ]
    flags = original.co_flags & __future__.annotations.compiler_flag
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
    except (SyntaxError, RecursionError) as error:
        raise NotRewritableError(f"it does not compile on its own ({error})") from None
    # Its defaults and decorators are compiled before it.
    while True:
        is_holder = code.co_name == owner or code.co_name.startswith("<generic")
        code = [each for each in code.co_consts if isinstance(each, CodeType)][-1]
        if is_holder and not code.co_name.startswith("<generic"):
            return code


class _CheckedResults(ast.NodeTransformer):
    def __init__(self, build: Builder) -> None:
        self._build = build

    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        node.value = node.value and placed(self._build.call("returned", node.value), node)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.generic_visit(node)
        node.body = placed(self._build.call("returned", node.body), node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_place = ast.dump(node.func) == ast.dump(self._build.operator("place"))
        return node if is_place else self.generic_visit(node)


class _Anonymous(ast.NodeTransformer):
    """The operators become a constant of the code, since a new global or free variable would show in the user's."""

    def __init__(self, name: str) -> None:
        self._name = name

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.copy_location(ast.Constant(_PLACEHOLDER), node) if node.id == self._name else node


def _linked(
    code: CodeType, owner: CodeType, own_names: set[str], operators: ModuleType, is_whole: bool = False
) -> CodeType:
    """A block takes the name of the function that it came from, so that stacks read as the user wrote them."""
    if is_whole or code.co_name not in own_names:
        code = code.replace(co_name=owner.co_name, co_qualname=owner.co_qualname)
    else:
        code = code.replace(co_qualname=f"{owner.co_qualname}.<locals>.{code.co_name}")
    constants = [
        _linked(each, code, own_names, operators)
        if isinstance(each, CodeType)
        else operators
        if each == _PLACEHOLDER
        else each
        for each in code.co_consts
    ]
    return code.replace(co_consts=tuple(constants))

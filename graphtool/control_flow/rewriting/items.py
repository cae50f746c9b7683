"""Rewrite the target of an item assignment, which stays a target, so that Python keeps its order of evaluation.

state.counts[i] += 1    becomes    ag.place(lambda: state).counts[i] += 1
"""

import ast

from graphtool.control_flow.rewriting.syntax import Builder, lambda_, placed


def assigns_item(node: ast.AST) -> bool:
    """Of what may be an array, which takes no string for an index."""
    return isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) and not _is_text(node.slice)


def assigned_into(function: ast.AST) -> frozenset[str]:
    """The text of `x` for each `x[i] = v` and `x[i][j] = v`."""
    targets = [node for node in ast.walk(function) if isinstance(node, ast.Subscript) and assigns_item(node)]
    return frozenset(ast.unparse(_indexed(each)) for each in targets)


def as_place(node: ast.expr, build: Builder) -> ast.expr:
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        node.value = as_place(node.value, build)
        return node
    return placed(
        build.call("place", lambda_(node)) if isinstance(node, ast.Name) else build.call("unnamed", node), node
    )


def may_be_traced_read(node: ast.Subscript, assigned: frozenset[str]) -> bool:
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    is_plain = all(isinstance(each, (ast.Constant, ast.Slice)) for each in parts)
    return isinstance(node.ctx, ast.Load) and not is_plain and ast.unparse(_indexed(node)) in assigned


def as_read(node: ast.Subscript, build: Builder) -> ast.expr:
    """`x[i][j]` becomes `ag.item(x, i, j)`."""
    index, inner = _as_value(node.slice, build), node.value
    has_call = any(isinstance(each, (ast.Call, ast.NamedExpr)) for each in ast.walk(index))
    if isinstance(inner, ast.Call) and ast.dump(inner.func) == ast.dump(build.operator("item")) and not has_call:
        return placed(build.call("item", *inner.args, index), node)
    return placed(build.call("item", inner, index), node)


def _as_value(index: ast.expr, build: Builder) -> ast.expr:
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    has_slice = any(isinstance(each, ast.Slice) for each in parts)
    return ast.Subscript(build.operator("index"), index, ast.Load()) if has_slice else index


def _indexed(node: ast.expr) -> ast.expr:
    return _indexed(node.value) if isinstance(node, ast.Subscript) and not _is_text(node.slice) else node


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))

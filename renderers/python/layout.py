"""Lay out statements: no needless brackets, and long ones over several lines."""

import ast
import textwrap
from collections.abc import Iterable

WIDTH = 110
_INDENT = "    "


def tidy(expression: str) -> str:
    return ast.unparse(ast.parse(expression, mode="eval"))


def indented(lines: Iterable[str]) -> list[str]:
    return [line and _INDENT + line for line in lines]


def comment(text: str) -> str:
    """A line break in a user's text must not end the comment."""
    return f"# {text if text.isprintable() else repr(text)}"


def statement(opening: str, expression: str, depth: int) -> list[str]:
    """`opening` is what comes before the expression, as `x = ` does."""
    node = ast.parse(expression, mode="eval").body
    bare = opening + ast.unparse(node)[1:-1]
    width = WIDTH - depth * len(_INDENT)
    if isinstance(node, ast.Tuple) and len(node.elts) > 1 and len(bare) <= width:
        return [bare]
    return _broken(opening, node, "", width)


def _broken(opening: str, node: ast.expr, closing: str, width: int) -> list[str]:
    whole = opening + ast.unparse(node) + closing
    items: list[tuple[str, ast.expr]]
    if len(whole) <= width:
        return [whole]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Call) and len(ast.unparse(node.func)) > width // 2:
        return _broken(opening, node.func, ast.unparse(node).removeprefix(ast.unparse(node.func)) + closing, width)
    if isinstance(node, ast.Call):
        start, end = ast.unparse(ast.Call(node.func, [], []))[:-1], ")"
        items = [("", each) for each in node.args]
        items += [(f"{each.arg}=" if each.arg else "**", each.value) for each in node.keywords]
    elif isinstance(node, (ast.Tuple, ast.List)):
        start, end = ("(", ")") if isinstance(node, ast.Tuple) else ("[", "]")
        items = [("", each) for each in node.elts]
    elif isinstance(node, ast.Dict):
        start, end = "{", "}"
        items = [(f"{ast.unparse(key)}: ", value) for key, value in zip(node.keys, node.values, strict=True) if key]
    else:
        return [whole]
    inner = [line for label, item in items for line in _broken(label, item, ",", width - len(_INDENT))]
    if isinstance(node, (ast.Tuple, ast.List)) and not any(" " in line for line in inner):
        inner = textwrap.wrap(
            " ".join(inner), max(width - len(_INDENT), 1), break_long_words=False, break_on_hyphens=False
        )
    return [opening + start, *indented(inner), end + closing]

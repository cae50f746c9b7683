"""Find what an expression stands for in a running frame, without running any of the user's code."""

import ast
import inspect
import operator
from collections.abc import Callable
from types import (
    ClassMethodDescriptorType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

UNKNOWN: Any = object()

_SCALARS = (bool, int, float, str, type(None))
# Unlike a property, binding one of these runs no Python code.
_BINDABLE = (FunctionType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType)
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}


def is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    """`isinstance` would ask the value for its `__class__`, which a proxy computes."""
    return issubclass(type(value), kinds)


def peek(node: ast.AST, frame: FrameType) -> Any:
    """`UNKNOWN` for what cannot be told without running something."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
            code = frame.f_code
            is_local = name in code.co_varnames or name in code.co_cellvars
            return next((scope[name] for scope in scopes[: 1 if is_local else 3] if name in scope), UNKNOWN)
        case ast.Attribute(owner, name):
            return _attribute(peek(owner, frame), name)
        case ast.Subscript(container, key):
            return _item(peek(container, frame), peek(key, frame))
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return UNKNOWN


def truth_of(test: ast.expr, frame: FrameType) -> bool | None:
    """None where it depends on more than plain Python values."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            truth = truth_of(operand, frame)
            return None if truth is None else not truth
        case ast.BoolOp(op, operands):
            truths, deciding = [truth_of(each, frame) for each in operands], isinstance(op, ast.Or)
            return deciding if deciding in truths else None if None in truths else not deciding
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            sides = peek(left, frame), peek(right, frame)
            is_identity = isinstance(op, (ast.Is, ast.IsNot))
            if all(side is not UNKNOWN and (is_identity or type(side) in _SCALARS) for side in sides):
                try:
                    return bool(_COMPARISONS[type(op)](*sides))
                except TypeError:
                    return None
    value = peek(test, frame)
    return bool(value) if type(value) in (*_SCALARS, list, tuple, dict, set) else None


def _attribute(owner: Any, name: str) -> Any:
    if owner is UNKNOWN:
        return UNKNOWN
    if is_a(owner, ModuleType):
        # NumPy imports np.random only when it is first asked for.
        is_lazy = name not in vars(owner) and owner.__name__ == "numpy" and name == "random"
        return owner.random if is_lazy else vars(owner).get(name, UNKNOWN)
    found = inspect.getattr_static(owner, name, UNKNOWN)
    if is_a(owner, type):
        return found.__get__(None, owner) if type(found) is ClassMethodDescriptorType else found
    is_bindable = type(found) in _BINDABLE or type(found).__name__ == "cython_function_or_method"
    if is_bindable and inspect.getattr_static(type(owner), name, None) is found:
        try:
            return found.__get__(owner, type(owner))
        except AttributeError:  # an empty slot
            return UNKNOWN
    return found


def _item(container: Any, key: Any) -> Any:
    if is_a(container, dict) and type(key) in _SCALARS:
        return dict.get(container, key, UNKNOWN)
    if type(container) in (list, tuple) and type(key) is int and -len(container) <= key < len(container):
        return container[key]
    return UNKNOWN

"""Functions that are copied into a written module when it needs them. They use only JAX, NumPy and each other."""

import base64
import re
import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def _checked(name: str, value: Any, expected: Any) -> Any:
    """The graph is right only for the types, and the static values, that it was traced with."""

    def check(path: Any, wanted: str, given: Any) -> Any:
        array = re.fullmatch(r"(\w+)\[[\d,]*\]", wanted)
        if array and isinstance(given, (int, float, complex, np.ndarray, np.generic)):
            given = jnp.asarray(given)
        if array and getattr(given, "weak_type", False) and jnp.result_type(given, array[1]) == array[1]:
            given = given if isinstance(given, jax.Ref) else jnp.asarray(given, array[1])
        if _described(given) != wanted:
            raise ValueError(f"{name}{jax.tree_util.keystr(path)} was traced as {wanted}, not {_described(given)}")
        return given

    return jax.tree.map_with_path(check, expected, value)


def _described(value: Any) -> str:
    if isinstance(value, (jax.Array, jax.Ref, jax.ShapeDtypeStruct)):
        return f"{value.dtype}{list(value.shape)}".replace(" ", "")
    if name := getattr(value, "__qualname__", ""):
        return f"{name} {_body_of(value)}" if "<" in name and hasattr(value, "__code__") else name
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=repr)
    elif repr(value) == object.__repr__(value):
        value = type(value).__name__, getattr(value, "__dict__", {})
    return re.sub(r" at 0x\w+>", ">", repr(value))


def _body_of(function: Any) -> int:
    """Two lambdas, or two closures, have one name."""
    code, held = function.__code__, [cell.cell_contents for cell in function.__closure__ or ()]
    values = [getattr(each, "co_code", each) for each in (*code.co_consts, *held, function.__defaults__)]
    return _digest([code.co_code, code.co_names, values])


def _leaves(name: str, tree: Any, expected: dict[str, str], fields: int) -> dict[str, Any]:
    """The leaves of a custom pytree, by the paths that they had when it was traced. A list of them will do."""
    leaves, structure = jax.tree.leaves(tree), str(jax.tree.structure(tree))
    if len(leaves) != len(expected):
        raise ValueError(f"{name} was traced with {len(expected)} leaves, not {len(leaves)}")
    if structure != str(jax.tree.structure(leaves)) and _digest(structure) != fields:
        raise ValueError(f"{name} was traced with other classes or static fields")
    return dict(_checked(name, dict(zip(expected, leaves, strict=True)), expected))


def _digest(value: Any) -> int:
    """Addresses, and the module that a class was imported from, differ from one process to the next."""
    return zlib.crc32(re.sub(r"0x\w+|\x1b\[[\d;]*m|[A-Za-z_]\w*\.(?=[A-Za-z_])", "", str(value)).encode())


def _like(tree: Any, arrays: dict[int, Any]) -> Any:
    """`tree`, with other leaves at these positions."""
    leaves, structure = jax.tree.flatten(tree)
    return jax.tree.unflatten(structure, [arrays.get(position, leaf) for position, leaf in enumerate(leaves)])


def _update(tree: Any, arrays: dict[int, Any]) -> None:
    """Set the Flax NNX variables that hold the leaves at these positions."""
    position = 0
    for holder in jax.tree.leaves(tree, is_leaf=lambda node: hasattr(type(node), "set_value")):
        count = len(jax.tree.leaves(holder))
        if changed := {at - position: array for at, array in arrays.items() if 0 <= at - position < count}:
            holder.set_value(_like(holder, changed).get_value())
        position += count


def _decoded(dtype: Any, shape: tuple[int, ...], data: str) -> Any:
    return jnp.asarray(np.frombuffer(zlib.decompress(base64.b64decode(data)), dtype).reshape(shape))


def _exported(data: str) -> Any:
    return jax.export.deserialize(bytearray(zlib.decompress(base64.b64decode(data)))).call

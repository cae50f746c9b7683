"""The refs that a function closes over, and the values that a call leaves."""

import gc
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.tracing import is_array
from graphtool.ir.types import array_type, element_name
from graphtool.run.bench.engines.inputs import host_copy
from graphtool.run.bench.engines.records import CallResults


class SavedRefs:
    """Every ref in the process, since an eager call may reach one by any route."""

    def __init__(self) -> None:
        refs = [each for each in gc.get_objects() if type(each) is jax.Ref and is_live(each)]
        self._saved = {f"ref {number}": (ref, ref[...]) for number, ref in enumerate(refs)}

    def changed(self) -> dict[str, Any]:
        return {name: ref for name, (ref, value) in self._saved.items() if not is_same(ref, value)}

    def restore(self, names: Iterable[str]) -> None:
        for name in names:
            ref, value = self._saved[name]
            ref[...] = value
            jax.block_until_ready(ref[...])


def is_live(ref: Any) -> bool:
    try:
        ref[...]
    except (RuntimeError, ValueError, TypeError, AttributeError):  # it was frozen
        return False
    return True


def is_same(one: Any, other: Any) -> bool:
    return bool(host_copy(one).tobytes() == host_copy(other).tobytes())


def is_result(leaf: object) -> bool:
    return is_array(leaf) or isinstance(leaf, (bool, int, float, complex))


def results_in(tree: Any) -> list[Any]:
    leaves = jax.tree.leaves(tree)
    for leaf in leaves:
        if hasattr(leaf, "__dlpack__") and not is_result(leaf):
            library = type(leaf).__module__.partition(".")[0]
            raise GraphtoolError(f"it returns an array of {library}, so this engine is not what would be timed")
    return list(filter(is_result, leaves))


def values_of(results: list[Any], state: dict[str, Any], input_dtypes: Iterable[Any]) -> CallResults:
    arrays = {f"result {number}": host_copy(each) for number, each in enumerate(results)}
    types = [_type_of(each) for each in results]
    arrays |= {name: host_copy(each) for name, each in state.items()}
    dtypes = {*input_dtypes, *(each.dtype for each in arrays.values())}
    floats = [each for each in dtypes if jnp.issubdtype(each, jnp.inexact)]
    epsilon = max((float(each.eps) for each in map(jnp.finfo, floats)), default=0.0)
    # NumPy has no arithmetic of its own for bfloat16 and its like.
    plain = {name: each if each.dtype.isbuiltin == 1 else each.astype(np.float32) for name, each in arrays.items()}
    return CallResults(plain, tuple(types), epsilon)


def _type_of(value: Any) -> str:
    return array_type(element_name(str(value.dtype)), value.shape) if is_array(value) else type(value).__name__

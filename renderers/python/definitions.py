"""What a written module has beside its function: constants, refs, meshes and embedded ops."""

import base64
import zlib
from collections.abc import Hashable, Mapping
from typing import Any

import jax
import numpy as np

from graphtool.control_flow.faults import raise_on_fault
from graphtool.exporters.jax.values import to_numpy
from graphtool.renderers.python import runtime, settings
from graphtool.renderers.python.form_search import Chooser
from graphtool.renderers.python.layout import WIDTH, statement
from graphtool.renderers.python.literals import NAMESPACE, call, dtype_text, numbers, spell
from graphtool.renderers.python.naming import EquationLines, LocalNames, identifier
from graphtool.renderers.python.steps import Constant
from graphtool.usercode.frames import FrameMaker

HELPERS = {name: value for name, value in vars(runtime).items() if getattr(value, "__module__", "") == runtime.__name__}
HELPERS[raise_on_fault.__name__] = raise_on_fault
RESERVED = frozenset([*NAMESPACE, *HELPERS, *settings.IMPORTS, "base64", "collections", "re", "zlib", "Any", "complex"])
_MAX_READABLE_ELEMENTS = 64


class Definitions:
    def __init__(self, frames: FrameMaker, platform: str, users_globals: Mapping[str, Any]) -> None:
        self.origins = EquationLines(frames)
        self.chooser = Chooser()
        self.platform = platform
        self.globals = LocalNames(RESERVED)
        self.locals: set[str] = set()
        """Of every function so far, any of which may come to use a global."""
        self.functions: list[list[str]] = []
        self.values: list[str] = []
        self.notes: dict[str, None] = {}
        """For the module's docstring."""
        self.named: dict[Hashable, str] = {}
        self.rules_in_progress = 0
        self._users_arrays = {
            name: value for name, value in users_globals.items() if isinstance(value, (np.ndarray, jax.Array, jax.Ref))
        }

    def note(self, text: str) -> None:
        self.notes[text] = None

    def new_global(self, stem: str) -> str:
        return self.globals.fresh(stem, self.locals)

    def define(self, stem: str, expression: str, key: Hashable = None) -> str:
        """Equal expressions, or those with equal keys, are defined once."""
        key = key or expression
        if key not in self.named:
            name = self.named[key] = self.new_global(stem)
            is_encoded = '"""\n' in expression
            self.values += (
                f"{name} = {expression}".split("\n") if is_encoded else statement(f"{name} = ", expression, 0)
            )
        return self.named[key]

    def constant(self, constant: Constant) -> str:
        key, value = constant.identity, constant.value
        if key in self.named:
            return self.named[key]
        if isinstance(value, jax.Ref):
            self.note("A ref that the function closed over is a global here. It starts with what it held when written.")
            return self.define(self._users_name(value, "STATE"), call("jax.new_ref", _array(value[...])), key)
        return self.define(self._users_name(value, "CONSTANT"), _array(value), key)

    def mesh(self, mesh: Any) -> str:
        self.note(f"It needs {mesh.size} devices, and makes its mesh from the first that JAX finds.")
        layout = spell(tuple(mesh.axis_sizes)), spell(tuple(mesh.axis_names)), spell(tuple(mesh.axis_types))
        return self.define("MESH", call("jax.make_mesh", *layout))

    def _users_name(self, value: Any, otherwise: str) -> str:
        for name, own in self._users_arrays.items():
            # JAX has copied a NumPy array by now, and may have narrowed it.
            is_alike = isinstance(value, np.ndarray) and not isinstance(own, (jax.Ref, jax.core.Tracer))
            is_alike = is_alike and own.shape == value.shape and getattr(own.dtype, "kind", "") == value.dtype.kind
            if own is value or (is_alike and np.asarray(own, value.dtype).tobytes() == value.tobytes()):
                return identifier(name, otherwise)
        return otherwise


def _array(value: Any) -> str:
    if jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
        return call("jax.random.wrap_key_data", _array(to_numpy(value)), impl=repr(str(jax.random.key_impl(value))))
    array = np.asarray(value)
    dtype, shape, data = dtype_text(array.dtype), spell(array.shape), array.tobytes()
    if array.dtype == jax.dtypes.float0:
        return call("np.zeros", shape, dtype)
    if not array.size:
        return call("jnp.zeros", shape, dtype)
    if array.size > 1 and data == data[: array.itemsize] * array.size and (text := numbers(array.flat[:1].reshape(()))):
        return call("jnp.full", shape, text, dtype)
    if array.size <= _MAX_READABLE_ELEMENTS and (text := numbers(array)):
        return call("jnp.array", text, dtype)
    return call("_decoded", dtype, shape, encoded(data))


def encoded(data: bytes | bytearray) -> str:
    text = base64.b64encode(zlib.compress(data)).decode()
    return "\n".join(['"""', *(text[start : start + WIDTH] for start in range(0, len(text), WIDTH)), '"""'])

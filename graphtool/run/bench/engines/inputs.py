"""Real arguments, kept on the host so that every engine starts from the same values."""

import hashlib
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.errors import GraphtoolError, did_you_mean
from graphtool.exporters.jax.arguments import abstract_arguments
from graphtool.exporters.jax.inputs import evaluate_inputs
from graphtool.exporters.jax.tracing import is_array
from graphtool.exporters.jax.values import to_numpy
from graphtool.run.bench.engines.memory import require_room
from graphtool.usercode.binding import Argument
from graphtool.usercode.shapes import is_wide
from graphtool.usercode.trace_options import TraceOptions

# A name that is not a function's, as floordiv is.
_SYMBOL = re.compile(r"\b[A-Za-z_]\w*\b(?!\()")
# Small enough to index most arrays. There is never a zero to divide by.
_LARGEST_INTEGER = 7


@dataclass(frozen=True)
class HostArray:
    host: Any
    like: Any
    """A `ShapeDtypeStruct`, which has what NumPy cannot hold: a key's type, a sharding, and being a ref."""

    def on_device(self) -> Any:
        value = self.host.item() if self.like.weak_type and not self.like.shape else self.host
        if is_key(self.like):
            value = jax.random.wrap_key_data(value, dtype=self.like.dtype)
        placed = jax.block_until_ready(jax.device_put(value, self.like.sharding, may_alias=False))
        if not self.like.is_ref:
            return placed
        ref = jax.new_ref(placed)
        jax.block_until_ready(ref[...])
        return ref

    def on_host(self) -> Any:
        return self.host.copy() if self.like.shape or self.like.is_ref or is_key(self.like) else self.host[()]


class Inputs:
    """The arrays of some arguments, and the way to put others in their places."""

    def __init__(self, arguments: Sequence[Argument], sizes: Mapping[str, int] = {}) -> None:
        positional = [each.value for each in arguments if not each.is_keyword]
        named = {each.name: each.value for each in arguments if each.is_keyword}
        leaves, self._structure = jax.tree.flatten((positional, named))
        self._places = [i for i, leaf in enumerate(leaves) if is_array(leaf)]
        self._others = [None if is_array(leaf) else leaf for leaf in leaves]
        self.arrays = [_input(leaves[place], sizes, seed) for seed, place in enumerate(self._places)]
        first = next(filter(None, (arrays_in(each.value) for each in arguments)), [])
        self.first_argument = [self._places.index(place) for place in _places_of(first, leaves)]

    def arguments(self, arrays: Iterable[Any]) -> tuple[list[Any], dict[str, Any]]:
        leaves = list(self._others)
        for place, array in zip(self._places, arrays, strict=True):
            leaves[place] = array
        positional, named = jax.tree.unflatten(self._structure, leaves)
        return positional, named

    def digest(self) -> str:
        digest = hashlib.sha256()
        for each in self.arrays:
            digest.update(f"{each.like.dtype}{each.like.shape}".encode())
            digest.update(each.host.reshape(-1).view(np.uint8))
        return digest.hexdigest()


def _places_of(run: list[Any], leaves: list[Any]) -> list[int]:
    """One array may be passed twice, so this takes the first places that hold these."""
    wanted = set(map(id, run))
    return [place for place, leaf in enumerate(leaves) if id(leaf) in wanted][: len(run)]


def arrays_in(tree: Any) -> list[Any]:
    return [leaf for leaf in jax.tree.leaves(tree) if is_array(leaf)]


def is_key(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jax.dtypes.prng_key))


def host_copy(value: Any) -> Any:
    return np.array(to_numpy(value[...] if isinstance(value, jax.Ref) else value), order="C")


class Recipe:
    """A function's arguments, checked and sized with nothing allocated."""

    def __init__(
        self, function: Callable[..., Any], name: str, source: Any, options: TraceOptions, narrows: bool = False
    ) -> None:
        """With `narrows`, NumPy's 64-bit arrays become what `jax.jit` makes of them, and do not turn x64 on."""
        self._narrows = narrows
        self._function, self._name, self._source, self._options = function, name, source, options
        given = evaluate_inputs(source, options.inputs) if options.inputs else ([], [])
        self._is_made = not callable(source) or not any(type(each) is jax.ShapeDtypeStruct for each in arrays_in(given))
        self._arguments = self._bound(*given)
        wide = next((each.dtype for each in self._arrays() if is_wide(str(each.dtype))), None)
        if wide is not None and not jax.config.values["jax_enable_x64"]:
            print(f"Note: an input is {wide}, so this is run with x64 on.", file=sys.stderr)
            jax.config.update("jax_enable_x64", True)

    def symbols(self) -> set[str]:
        return {name for each in self._arrays() for size in each.shape for name in _SYMBOL.findall(str(size))}

    def bytes(self, sizes: Mapping[str, int]) -> int:
        return sum(math.prod(_shape(each, sizes)) * each.dtype.itemsize for each in self._arrays())

    def check(self, sizes: Mapping[str, int], copies: int) -> None:
        symbols = self.symbols()
        for name in sizes.keys() - symbols:
            hint = did_you_mean(name, symbols, f"Name it in a shape, as in --shape 'f32[{name}]'.")
            raise GraphtoolError(f"--sweep {name}: no argument of {self._name} has that size", hint)
        for name in sorted(symbols - sizes.keys()):
            hint = "Give it a number." if sizes else f"Give it a number, or several with --sweep {name}=1024,65536."
            raise GraphtoolError(f"the size {name} is symbolic, and bench runs on real arrays", hint)
        require_room(f"{copies} copies of the inputs", self.bytes(sizes) * copies)

    def make(self, sizes: Mapping[str, int]) -> Inputs:
        return Inputs(self.arguments(), sizes)

    def arguments(self) -> list[Argument]:
        """With the arrays that `--inputs` makes. What was given as a shape stays one."""
        if not self._is_made:
            self._arguments, self._is_made = self._bound(*evaluate_inputs(self._source(), self._options.inputs)), True
        return self._arguments

    def _arrays(self) -> list[Any]:
        return arrays_in([each.value for each in self._arguments])

    def _bound(self, positional: list[Any], named: list[tuple[str, Any]]) -> list[Argument]:
        arguments = abstract_arguments(self._function, self._name, positional, named, self._options)
        return list(map(_narrowed, arguments)) if self._narrows else arguments


def _narrowed(argument: Argument) -> Argument:
    def is_too_wide(leaf: Any) -> bool:
        is_numpys = isinstance(leaf, (np.ndarray, np.generic)) and is_array(leaf)
        return is_numpys and leaf.dtype != jax.dtypes.canonicalize_dtype(leaf.dtype)

    def narrowed(leaf: Any) -> Any:
        return leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype)) if is_too_wide(leaf) else leaf

    if not any(map(is_too_wide, jax.tree.leaves(argument.value))):
        return argument
    with np.errstate(over="ignore"):
        return Argument(argument.name, jax.tree.map(narrowed, argument.value), argument.is_keyword)


def _shape(array: Any, sizes: Mapping[str, int]) -> tuple[int, ...]:
    def evaluated(size: Any) -> int:
        text = _SYMBOL.sub(lambda name: str(sizes[name[0]]), str(size))
        try:
            return int(jax.export.symbolic_shape(text)[0])
        except ValueError:
            raise GraphtoolError(f"{size} becomes {text}, which is not a size") from None

    return tuple(size if isinstance(size, int) else evaluated(size) for size in array.shape)


def _input(leaf: Any, sizes: Mapping[str, int], seed: int) -> HostArray:
    sharding = getattr(leaf, "sharding", None)
    like = jax.ShapeDtypeStruct(
        _shape(leaf, sizes),
        leaf.dtype,
        sharding=sharding if isinstance(getattr(sharding, "mesh", None), jax.sharding.Mesh) else None,
        weak_type=getattr(leaf, "weak_type", False),
        is_ref=isinstance(leaf, jax.Ref) or getattr(leaf, "is_ref", False),
    )
    return HostArray(
        np.asarray(_random(like, seed)) if isinstance(leaf, jax.ShapeDtypeStruct) else host_copy(leaf), like
    )


def host_value(leaf: Any, seed: int) -> Any:
    """Seeded for a shape. An array is not copied where that can be helped, so it must only be read."""
    if isinstance(leaf, jax.ShapeDtypeStruct):
        return np.asarray(_random(leaf, seed))
    return host_copy(leaf) if isinstance(leaf, jax.Ref) else to_numpy(leaf)


def _random(like: Any, seed: int) -> Any:
    """Floats are positive, so that a logarithm or a root of them is a number."""
    generator, dtype = np.random.default_rng(seed), like.dtype
    if is_key(like):
        return generator.integers(2**32, size=jax.eval_shape(jax.random.key_data, like).shape, dtype=np.uint32)
    if jnp.issubdtype(dtype, jnp.integer):
        return generator.integers(1, _LARGEST_INTEGER + 1, size=like.shape, dtype=np.uint8).astype(dtype)
    floats: Any = generator.random(like.shape, np.float64 if is_wide(str(dtype)) else np.float32)
    if jnp.issubdtype(dtype, jnp.complexfloating):
        floats = floats + 1j * generator.random(like.shape, np.float32)
    return floats < 0.5 if dtype == np.bool_ else floats.astype(dtype, copy=False)

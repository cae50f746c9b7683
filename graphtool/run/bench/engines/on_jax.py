"""The engines that run on JAX: compiled whole, or op by op."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import jaxpr_as_fun

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.simplifying import simplified
from graphtool.exporters.jax.standins import StandIns, is_numbas, uncompiled
from graphtool.exporters.jax.tracing import is_jitted
from graphtool.run.bench.engines.engine import BenchJob, Engine, compilations, replaced_arrays, timed
from graphtool.run.bench.engines.inputs import HostArray, Inputs
from graphtool.run.bench.engines.memory import require_room
from graphtool.run.bench.engines.records import Batch
from graphtool.run.bench.engines.state import is_result

# The CPU runs a small program on the caller's thread. One that reads this many elements may go to another.
ASYNC_ELEMENTS = 1000


class NotJaxError(GraphtoolError):
    pass


class _OnJax(Engine):
    def __init__(self, job: BenchJob, stand_ins: StandIns) -> None:
        super().__init__(job, stand_ins)
        self._read_refs: Callable[[list[Any]], Any] | None = None

    def place(self, each: HostArray) -> Any:
        return each.on_device()

    def transfer(self) -> None:
        self.arrays, self.setup.transfer_s = timed(lambda: list(map(self.place, self.job.inputs.arrays)))
        self.setup.may_be_async = sum(each.host.size for each in self.job.inputs.arrays) >= ASYNC_ELEMENTS

    def waiting(self, call: "functools.partial[Any]") -> Callable[[], Any]:
        if not (read := self._read_refs):
            return lambda: _ready(call())
        refs = self._written_refs()
        return lambda: (_ready(call()), _ready(read(refs)))[0]

    def wait_for_refs(self) -> None:
        """A ref cannot be waited for, but an element that is read from it can."""
        if refs := self._written_refs():
            read = jax.jit(lambda refs: [ref[(0,) * ref.ndim] for ref in refs])
            self._read_refs = read.trace(refs).lower().compile()

    def _written_refs(self) -> list[Any]:
        given = [self.arrays[i] for i in self.spent if self.job.inputs.arrays[i].like.is_ref]
        return [*self.changed_refs.values(), *given]


class Compiled(_OnJax):
    def build(self) -> None:
        self.transfer()
        options, function = self.job.options, self.function
        function = uncompiled(function) if is_numbas(function) else function
        if options.autograph:
            from graphtool.control_flow.functions import autograph

            function = autograph(function, self.job.frames)
        # Inside another jit the user's own would lose its donation and its options.
        self._is_own = is_jitted(function) and not (options.transforms or options.simplify)
        if not self._is_own:
            program = _of_arrays(function, self.job)
            self.function = jax.jit(simplified(program) if options.simplify else program)
        call = self.bound()
        traced, self.setup.trace_s = timed(lambda: self.function.trace(*call.args, **call.keywords))
        compiled, self.setup.compile_s = timed(lambda: traced.lower().compile())
        if used := compiled.memory_analysis():
            needed = used.temp_size_in_bytes + used.output_size_in_bytes
            require_room("its results and temporaries", needed, jax.devices(self.job.platform)[0])
        self._jaxpr, self._is_cold = traced.jaxpr, False

    def lose_caches(self) -> None:
        # Traced again, it would find the next engine's traces of its inner jits.
        if not self._is_own:
            run = jaxpr_as_fun(self._jaxpr)
            self.function = jax.jit(lambda *arrays: _lone(run(*arrays)))
        self._is_cold = True

    def batch(self) -> Batch:
        if self._is_cold:
            call, self._is_cold = self.fresh_call(), False
            self.function.trace(*call.args, **call.keywords).lower().compile()
        return super().batch()

    def bound(self) -> "functools.partial[Any]":
        return super().bound() if self._is_own else functools.partial(self.function, *self.arrays)

    def first_call(self, call: Callable[[], Any]) -> Any:
        return call()

    def warm_up(self) -> None:
        if not self._jaxpr.out_avals:
            self.wait_for_refs()


class Eager(_OnJax):
    def build(self) -> None:
        self.transfer()
        self.function = uncompiled(self.function)
        if self.job.options.transforms:
            self.function = _of_arrays(self.function, self.job)

    def bound(self) -> "functools.partial[Any]":
        return functools.partial(self.function, *self.arrays) if self.job.options.transforms else super().bound()

    def waiting(self, call: "functools.partial[Any]") -> Callable[[], Any]:
        wait = super().waiting(call)
        trees = [each for each in (*call.args, *call.keywords.values()) if not jax.tree_util.all_leaves([each])]
        if not trees:
            return wait
        # The call may leave new arrays in them.
        return lambda: (wait(), jax.block_until_ready(trees))[0]

    def first_call(self, call: Callable[[], Any]) -> Any:
        before = compilations.count
        result = call()
        results = list(filter(is_result, jax.tree.leaves(result)))
        if results and not any(isinstance(each, jax.Array) for each in results):
            if compilations.count == before:
                raise NotJaxError("JAX computes none of its results, so JAX would not be timed", "Try --engine numpy.")
            self.setup.notes += ("it returns no JAX array, so a part of the work is not JAX's",)
        return result

    def warm_up(self) -> None:
        self.wait_for_refs()


def _ready(result: Any) -> Any:
    """An array's own method is some microseconds quicker than the function for trees."""
    return result.block_until_ready() if hasattr(result, "block_until_ready") else jax.block_until_ready(result)


def _of_arrays(function: Callable[..., Any], job: BenchJob) -> Callable[..., Any]:
    """The function with its transformations, from the arrays of its arguments to a list of arrays."""

    def call(*arrays: Any) -> Any:
        positional, named = arguments = job.inputs.arguments(arrays)
        result = function(*positional, **named)
        if job.options.transforms:
            return result
        # What is not returned is not computed.
        return result, replaced_arrays(arguments, list(arrays), jax.tree.leaves(result))

    program = call
    for transform in job.options.transforms:
        program = jax.vmap(program) if transform == "vmap" else _derivative(program, transform, job.inputs)

    def of_arrays(*arrays: Any) -> Any:
        return _lone([leaf for leaf in jax.tree.leaves(program(*arrays)) if _is_kept(leaf)])

    return of_arrays


def _lone(results: list[Any]) -> Any:
    """A list of one would add its own cost to the wait."""
    return results[0] if len(results) == 1 else results


def _is_kept(leaf: Any) -> bool:
    if not (is_result(leaf) or callable(leaf) or isinstance(leaf, (str, bytes, jnp.dtype))):
        problem = f"the function returns an object of type {type(leaf).__name__}, whose arrays JAX cannot see"
        raise GraphtoolError(problem, "Return a dict or a tuple.")
    return is_result(leaf)


def _derivative(function: Callable[..., Any], transform: str, inputs: Inputs) -> Callable[..., Any]:
    floats = tuple(i for i in inputs.first_argument if jnp.issubdtype(inputs.arrays[i].like.dtype, jnp.inexact))
    if not floats:
        raise GraphtoolError(f"--transform {transform} needs floats in the first array argument")

    def derivative(*arrays: Any) -> Any:
        # A lone derivative stays an array, so that it can be differentiated again.
        return getattr(jax, transform)(function, floats if len(floats) > 1 else floats[0])(*arrays)

    return derivative

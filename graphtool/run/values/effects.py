"""A graph is run more than once, but what it does to the world outside happens once.

The first run records what each op with an effect gave. The later ones are handed that, and the op is not run.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import io_callback

from graphtool.exporters.jax.values import to_numpy
from graphtool.run.values.collectives import is_collective
from graphtool.run.values.held import Array, is_float, is_key, numbers
from graphtool.run.values.plan import PlannedOp

# The devices of a `shard_map` reach an op in any order.
_MAX_CANDIDATES = 64


class _EffectCall(NamedTuple):
    operands: list[Array]
    results: list[Any]


def has_effect(step: PlannedOp) -> bool:
    """JAX also counts the use of a ref or of a mesh's axis, which stay inside the run."""
    return bool(step.equation.effects) and not step.bodies and step.takes_and_makes_arrays and not is_collective(step)


class Effects:
    def __init__(self) -> None:
        self._calls: dict[PlannedOp, list[_EffectCall]] = defaultdict(list)
        self._unused: dict[PlannedOp, list[_EffectCall]] | None = None
        self.guessed: dict[PlannedOp, None] = {}
        """The ops that a later run called more often than the first, or with a new NaN."""

    def rewind(self) -> None:
        """Before each run but the first."""
        self._unused = defaultdict(list, {step: calls[::-1] for step, calls in self._calls.items()})

    def run(self, step: PlannedOp, operands: Sequence[Any]) -> list[Any]:
        if self._unused is not None:
            return self._replay(step, *map(to_numpy, operands))
        results = list(jax.block_until_ready(step.bind(operands)))
        jax.effects_barrier()
        if results:
            self._calls[step].append(_EffectCall(list(map(to_numpy, operands)), results))
        return results

    def stand_in(self, step: PlannedOp) -> Callable[..., Any] | None:
        """For a compiled run. It is a callback with the same operands, so XLA has to keep the same values whole."""
        if not has_effect(step):
            return None
        shapes = [jax.ShapeDtypeStruct(each.aval.shape, each.aval.dtype) for each in step.equation.outvars]

        def replayed(*operands: Any) -> Any:
            arrays = [jax.random.key_data(each) if is_key(each) else each for each in operands]
            return io_callback(lambda *given: self._replay(step, *map(np.asarray, given)), shapes, *arrays)

        return replayed

    def _replay(self, step: PlannedOp, *operands: Array) -> list[Any]:
        assert self._unused is not None
        if not step.equation.outvars:
            return []
        unused = self._unused[step]
        if not unused:
            self.guessed[step] = None
            zeros = [np.zeros(each.aval.shape, each.aval.dtype) for each in step.equation.outvars]
            return self._calls[step][-1].results if self._calls[step] else zeros
        candidates = range(len(unused))[: -_MAX_CANDIDATES - 1 : -1]
        call = unused.pop(min(candidates, key=lambda each: _distance(unused[each].operands, operands)))
        if _has_nan(operands) and not _has_nan(call.operands):
            # What was recorded would hide it.
            self.guessed[step] = None
            return [np.full(each.shape, np.nan, each.dtype) if is_float(each) else each for each in call.results]
        return call.results


def _distance(one: Sequence[Array], other: Sequence[Array]) -> float:
    with np.errstate(all="ignore"):
        return sum(float(np.nansum(abs(numbers(a) - numbers(b)))) for a, b in zip(one, other, strict=True))


def _has_nan(arrays: Sequence[Array]) -> bool:
    return any(is_float(each) and np.isnan(numbers(each)).any() for each in arrays)

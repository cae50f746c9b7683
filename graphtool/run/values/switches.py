"""Find the op that makes a NaN or an infinity only when the graph is compiled.

Reading a value out of a compiled graph changes how XLA fuses it, and often the NaN is then gone. So nothing is read.
Each op that can make one gets a switch instead, which replaces what it spoils by a finite number:

    y = sqrt(x)    ─►    y = where(switch & isfinite(x) & isnan(sqrt(x)), 0, sqrt(x))

That is compiled once. An op is named only if, in that one executable, the results are right with every switch on, and
wrong with only its own off.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.ir.report import Range
from graphtool.run.values.held import is_float
from graphtool.run.values.plan import PlannedOp
from graphtool.run.values.reach import ELEMENTWISE, op_names
from graphtool.run.values.report import INF, NAN

Switch = tuple[PlannedOp, str]
"""An op, and the kind of what it makes."""

# A switch after a product or a sum would keep XLA from merging the two, which is the usual cause.
_PARTIAL = op_names("""
    acos acosh asin atanh cholesky cosh digamma div erf_inv exp exp2 expm1 gather integer_pow lgamma log log1p log2 pow
    rem rsqrt sinh sqrt triangular_solve""")
_KINDS = (NAN, INF)
_SECONDS = 60


class Switches:
    def __init__(self, ranges: Mapping[PlannedOp, Range], doubts_masks: bool) -> None:
        """`ranges` are those of the run op by op. A NaN that an op made there too is a suspect only if asked."""
        self._ranges = ranges
        self.all: list[Switch] = []
        for step, found in ranges.items():
            if step.op in _PARTIAL and not (step.op == "integer_pow" and step.params["y"] >= 0):
                if doubts_masks or not found.nan:
                    self.all.append((step, NAN))
                if not found.inf:
                    self.all.append((step, INF))
        self._steps = {step for step, _ in self.all}
        self._on: set[Switch] = set()
        self._deadline: float | None = None

    def stand_in(self, step: PlannedOp) -> Callable[..., Any] | None:
        if step not in self._steps:
            return None
        found, primitive = self._ranges[step], step.equation.primitive

        def switched(*operands: Any) -> list[Any]:
            result = primitive.bind(*operands, **step.equation.params)
            is_on = jax.pure_callback(lambda: self._state(step), jax.ShapeDtypeStruct((len(_KINDS),), bool))
            is_mended = (is_on[0] & jnp.isnan(result)) | (is_on[1] & jnp.isinf(result))
            for operand in filter(is_float, operands):
                is_finite = jnp.isfinite(operand)
                is_mended &= is_finite if step.op in ELEMENTWISE else is_finite.all()
            return [jnp.where(is_mended, np.asarray(found.low if found.has_numbers else 1, result.dtype), result)]

        return switched

    def _state(self, step: PlannedOp) -> Any:
        self._deadline = self._deadline or time.monotonic() + _SECONDS
        if time.monotonic() > self._deadline:
            # This also ends a loop that only the NaN would have ended.
            raise TimeoutError
        return np.array([(step, kind) in self._on for kind in _KINDS])

    def turn_off_only(self, switches: Sequence[Switch]) -> None:
        self._on = set(self.all) - set(switches)

    def culprits(self, wrong: Callable[[], list[str]]) -> Iterator[tuple[Switch, list[str]]]:
        """`wrong` runs the executable, and names the results that the switches which are off leave wrong."""
        waiting = [self.all]
        while waiting:
            some = waiting.pop()
            self.turn_off_only(some)
            if not (names := wrong()):
                continue
            if len(some) == 1:
                yield some[0], names
            else:
                waiting += [some[len(some) // 2 :], some[: len(some) // 2]]

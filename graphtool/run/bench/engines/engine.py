"""What all engines share: a first call that shows what a call uses up, and timed calls that each start afresh."""

import abc
import contextlib
import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

from graphtool.exporters.jax.standins import StandIns
from graphtool.run.bench.engines.inputs import HostArray, Inputs, arrays_in
from graphtool.run.bench.engines.records import Batch, CallResults, Setup
from graphtool.run.bench.engines.state import SavedRefs, is_same, results_in, values_of
from graphtool.support.isolation import no_collection
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions

_BATCH_SECONDS = 0.01
_MAX_BATCH_CALLS = 1000


class _Compilations:
    """Counts what XLA compiles, which tells whether JAX took part in a call."""

    def __init__(self) -> None:
        self.count = 0
        jax.monitoring.register_event_duration_secs_listener(self._hear)

    def _hear(self, event: str, duration_secs: float, **_: Any) -> None:
        self.count += event.endswith("backend_compile_duration")


compilations = _Compilations()


@dataclass(frozen=True)
class BenchJob:
    function: Any
    inputs: Inputs
    options: TraceOptions
    frames: FrameMaker
    refs: SavedRefs
    platform: str


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    result = work()
    return result, time.perf_counter() - started


class Engine(abc.ABC):
    def __init__(self, job: BenchJob, stand_ins: StandIns) -> None:
        self.job, self.stand_ins = job, stand_ins
        self.function = stand_ins.function
        self.setup = Setup()
        self.arrays: list[Any] = []
        self.changed_refs: dict[str, Any] = {}
        self.spent: list[int] = []
        """The arrays that a call donates or changes."""
        self._call_s = 0.0

    @abc.abstractmethod
    def build(self) -> None:
        """Place the arrays, and compile if that can be done ahead."""

    @abc.abstractmethod
    def place(self, each: HostArray) -> Any: ...

    @abc.abstractmethod
    def first_call(self, call: Callable[[], Any]) -> Any:
        """Also checks that the work was done by this engine."""

    def bound(self) -> "functools.partial[Any]":
        positional, named = self.job.inputs.arguments(self.arrays)
        return functools.partial(self.function, *positional, **named)

    def waiting(self, call: "functools.partial[Any]") -> Callable[[], Any]:
        """The call, made to return only when all its work is done."""
        return call

    def warm_up(self) -> None:  # noqa: B027
        """Whatever is left to compile once the first call has shown what a call changes."""

    def lose_caches(self) -> None:  # noqa: B027
        """JAX's caches have been emptied for another engine."""

    def prepare(self) -> CallResults:
        inputs = self.job.inputs.arrays
        try:
            with self.stand_ins.in_place():
                self.build()
                call = self.bound()
                result, self._call_s = timed(lambda: self.first_call(self.waiting(call)))
                self.setup.first_call_s = self.setup.first_call_s or self._call_s
                self.changed_refs = self.job.refs.changed()
                self.spent = [i for i, each in enumerate(self.arrays) if _is_spent(each, inputs[i])]
                state = {f"argument {i}": self.arrays[i] for i in self.spent if inputs[i].like.is_ref}
                results = results_in(result)
                results += replaced_arrays((call.args, call.keywords), self.arrays, results)
                values = values_of(results, state | self.changed_refs, [each.like.dtype for each in inputs])
                self.warm_up()
                return values
        finally:
            self.job.refs.restore(self.job.refs.changed())

    @property
    def is_quick(self) -> bool:
        return self._call_s < _BATCH_SECONDS

    def fresh_call(self) -> "functools.partial[Any]":
        jax.effects_barrier()
        self.job.refs.restore(self.changed_refs)
        for index in self.spent:
            self.arrays[index] = self.place(self.job.inputs.arrays[index])
        return self.bound()

    def batch(self) -> Batch:
        clock, times = time.perf_counter, list[float]()
        with self.stand_ins.in_place(), no_collection(), contextlib.ExitStack() as at_end:
            at_end.callback(self.job.refs.restore, self.changed_refs)
            if self.is_quick:
                # Another engine has just had the processor's caches.
                self.waiting(self.fresh_call())()
            deadline, compiled = clock() + _BATCH_SECONDS, 0
            while not times or (clock() < deadline and len(times) < _MAX_BATCH_CALLS):
                call, before = self.waiting(self.fresh_call()), compilations.count
                started = clock()
                result = call()
                times.append(clock() - started)
                compiled += compilations.count > before
                del result
        self._call_s = statistics.median(times)
        return Batch(self._call_s, len(times), compiled == len(times))


def replaced_arrays(arguments: Any, given: list[Any], results: list[Any]) -> list[Any]:
    """The arrays that a call put into its arguments, as one on a Flax NNX module does. They are results too."""
    known = set(map(id, [*given, *results]))
    return [each for each in arrays_in(arguments) if id(each) not in known]


def _is_spent(array: Any, origin: HostArray) -> bool:
    if isinstance(array, jax.Array):
        return bool(array.is_deleted())
    return not is_same(array, origin.host)

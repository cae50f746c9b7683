"""Make a function's inputs, trace it, run its graph and say what came of it."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.configuration import configured
from graphtool.exporters.jax.traced_call import TracedCall, trace_call
from graphtool.exporters.jax.tracing import is_jitted
from graphtool.program.program import Program
from graphtool.run.bench.engines.inputs import Recipe, arrays_in, host_value
from graphtool.run.bench.engines.memory import require_room
from graphtool.run.values import refs
from graphtool.run.values.divergence import Comparer, Recording, ValueRecorder
from graphtool.run.values.effects import Effects
from graphtool.run.values.findings import NanOrigins, Spots, lines_of
from graphtool.run.values.held import RunValue, is_key
from graphtool.run.values.jitted import Jitted, Results
from graphtool.run.values.ledger import Ledger, Moment, Watcher
from graphtool.run.values.machine import Interpreter, cause_of, on_one_device
from graphtool.run.values.plan import plan_of
from graphtool.run.values.report import AS_CALLED, JITTED, OP_BY_OP, Comparison, ValuesRun
from graphtool.run.values.whole import StandIns, WholeProgram
from graphtool.support.nesting import room_to_nest
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions

# The user's own, and one that JAX may make.
_COPIES = 2
# Each costs an array of tags at every op that it reaches. The text shows fewer origins than this.
_MAX_TOLD_APART = 8
_MAX_RERUNS = 2
_ABSORBED = "The {} was given a NaN and gave none back. What the NaN decided inside it cannot be seen."
_GUESSED = (
    "Under jax.jit the {} gets other calls than op by op. It was not run again, so its results there are a guess."
)
_SETTINGS = {"jax_debug_nans": False, "jax_debug_infs": False, "jax_debug_key_reuse": False}


def traced_on_real_inputs(
    function: Callable[..., Any], name: str, source: Any, options: TraceOptions, frames: FrameMaker
) -> TracedCall:
    recipe = Recipe(function, name, source, options, narrows=True)
    if symbols := recipe.symbols():
        raise GraphtoolError(
            f"the size {min(symbols)} is symbolic, and values runs on real arrays", "Give it a number."
        )
    require_room("the inputs", _COPIES * recipe.bytes({}))
    arguments = recipe.arguments()
    positional = [each.value for each in arguments if not each.is_keyword]
    named = [(each.name, each.value) for each in arguments if each.is_keyword]
    # A cached inner jit would keep the source lines of an earlier trace.
    jax.clear_caches()
    return trace_call(
        function, name, positional, named, dataclasses.replace(options, shapes=(), statics={}, will_run=True), frames
    )


class ValuesSession:
    """The runs of one traced call, on one set of inputs."""

    def __init__(self, call: TracedCall) -> None:
        self._call, self._program = call, Program(call.module)
        with call.as_traced():
            self._plan = plan_of(call.traced.jaxpr, self._program.main)
        self._spots = Spots(self._program)
        self._leaves = arrays_in([each.value for each in call.arguments])
        self._names = [each.name for each in call.module.main.parameters[: len(self._leaves)]]
        largest = max((_bytes(step.equation.outvars) for step in self._plan.walk()), default=0)
        require_room("the largest value", _COPIES * largest)
        self._effects = Effects()
        self._inputs: Sequence[Any] = []
        self._arrays: list[Any] = []
        """The inputs, in the types that the graph takes."""
        self._places: dict[str, int] = {}
        """Where each result is among those of a `WholeProgram`."""
        self.results: dict[str, RunValue] = {}

    def run(self, with_module: bool = False) -> ValuesRun:
        with self._running_on(self._made_inputs()):
            return self._judged(None, with_module)[0]

    def record(self, with_module: bool = False) -> tuple[ValuesRun, Recording]:
        recorder = ValueRecorder(self._plan, self._spots.of)
        with self._running_on(self._made_inputs()):
            run, compiled = self._judged(recorder, with_module)
            return run, recorder.finish(self._inputs, self._ways(compiled))

    def compare(self, name: str, first: Recording) -> Comparison:
        """On the first's inputs, cast to the types that this version takes."""
        shapes = [
            jax.eval_shape(jax.random.key_data, each).shape if is_key(each) else each.shape for each in self._leaves
        ]
        if shapes != [each.shape for each in first.inputs]:
            raise GraphtoolError(
                f"the inputs of {name} differ in number or in shape, so it cannot run on the same ones"
            )
        comparer = Comparer(self._plan, self._spots.of, first)
        with self._running_on(first.inputs):
            self._op_by_op(Ledger(comparer))
            return comparer.finish(name, self._ways(None))

    def _made_inputs(self) -> list[Any]:
        return [host_value(leaf, seed) for seed, leaf in enumerate(self._leaves)]

    @contextlib.contextmanager
    def _running_on(self, inputs: Sequence[Any]) -> Iterator[None]:
        self._inputs, self._effects = inputs, Effects()
        # It would log a callback's whole traceback before our own error.
        logging.getLogger("jax._src.callback").disabled = True
        with room_to_nest(), self._call.as_traced(), configured(_SETTINGS), np.errstate(all="ignore"):
            self._arrays = self._on_device()
            yield

    def _judged(self, watcher: Watcher | None, with_module: bool) -> tuple[ValuesRun, Results | None]:
        """And the results of the compiled run, unless that failed."""
        whole = self._whole()
        whole.start_compiling()
        ledger = Ledger(watcher)
        given = self._op_by_op(ledger)
        origins = self._with_elements(NanOrigins(ledger, self.results, self._spots))
        listed = list(origins.listed(self._plan))
        notes = [] if listed else [_ABSORBED.format(step.title) for step in ledger.absorbers]
        compiled = None
        try:
            compiled = self._results_of(whole.compiled, "under jax.jit")
        except GraphtoolError as error:
            if not listed:
                raise
            notes.append(f"{error.message[0].upper()}{error.message[1:]}")
        else:
            notes += (_GUESSED.format(step.title) for step in self._effects.guessed)
            jitted = Jitted(self._plan, self.results, ledger.ranges, compiled, self._compiled_with, self._spots.of)
            listed += jitted.origins()
            notes += jitted.notes()
        module = self._call.module
        if with_module:
            ranges = {name: value.range for name, value in given.items()}
            report = module.report._replace(values=origins.observations(self._program.main, ranges))
            module = module._replace(report=report)
        results = {name: value.range for name, value in self.results.items()}
        seeded = sum(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in self._leaves)
        run = ValuesRun(tuple(listed), lines_of(ledger), results, seeded, tuple(notes), module if with_module else None)
        return run, compiled

    def _with_elements(self, origins: NanOrigins) -> NanOrigins:
        """Runs again, with a tag for each element of the large births that turned out to matter."""
        births: list[Hashable] = []
        for _ in range(_MAX_RERUNS):
            more = origins.not_told_apart()[: _MAX_TOLD_APART - len(births)]
            if not more:
                break
            births += more
            self._effects.rewind()
            ledger = Ledger(to_tell_apart=frozenset(births))
            self._op_by_op(ledger)
            origins = NanOrigins(ledger, self.results, self._spots)
        return origins

    def _on_device(self) -> list[Any]:
        """Once, since JAX would copy one of NumPy's arrays for each op that reads it."""
        arrays = []
        with jax.set_mesh(None), jax.enable_x64(self._plan.has_x64):
            for host, variable in zip(self._inputs, self._plan.jaxpr.invars, strict=True):
                dtype = variable.aval.dtype
                if is_key(variable.aval):
                    arrays.append(jax.random.wrap_key_data(host, dtype=dtype))
                else:
                    arrays.append(jax.device_put(np.asarray(host, dtype)))
        return arrays

    def _op_by_op(self, ledger: Ledger) -> dict[str, RunValue]:
        """Sets the results, of which what was written to a ref is one, and gives the inputs."""
        given = {}
        for name, host, array in zip(self._names, self._inputs, self._arrays, strict=True):
            given[name] = ledger.births.given(RunValue(array), name=name)
            if isinstance(ledger.watcher, Comparer):
                ledger.watcher.see_input(name, RunValue(host), given[name])
        with jax.set_mesh(None), jax.enable_x64(self._plan.has_x64):
            are_refs = [not isinstance(each.aval, jax.core.ShapedArray) for each in self._plan.jaxpr.invars]
            passed = [refs.new(each) if is_ref else each for each, is_ref in zip(given.values(), are_refs, strict=True)]
            machine = Interpreter(ledger, self._effects)
            outputs = machine.run(self._plan, passed, Moment())
            self.results = dict(zip(self._call.module.main.output_names, outputs, strict=True))
            self._places = {name: place for place, name in enumerate(self.results)}
            held: list[tuple[str, RunValue | None]] = [
                (f"ref {name}", each)
                for name, each in zip(given, passed, strict=True)
                if isinstance(each.array, jax.Ref)
            ]
            numbers = {key: number for number, key in enumerate(machine.closed_over)}
            for ref in self._plan.captured_refs:
                held.append((f"captured ref {numbers.get(id(ref))}", machine.closed_over.get(id(ref))))
            for place, (name, copy) in enumerate(held, len(outputs)):
                if copy and copy in ledger.written:
                    self.results[name], self._places[name] = refs.contents(copy), place
        return given

    def _whole(self, others: StandIns = lambda step: None) -> WholeProgram:
        shardings = [getattr(leaf, "sharding", None) for leaf in self._leaves]
        on_meshes = [
            each if isinstance(each, jax.NamedSharding) and not each.mesh.empty else None for each in shardings
        ]
        return WholeProgram(
            self._plan, self._arrays, on_meshes, lambda step: self._effects.stand_in(step) or others(step)
        )

    def _compiled_with(self, stand_ins: StandIns) -> Callable[[], Results]:
        whole = self._whole(stand_ins)
        return lambda: self._results_of(whole.compiled, "under jax.jit")

    def _results_of(self, run: Callable[[], list[Any]], how: str) -> Results:
        self._effects.rewind()
        try:
            arrays = run()
        except GraphtoolError as error:
            raise GraphtoolError(f"the function cannot be run {how}: {error.message}", error.hint) from None
        except Exception as error:
            problem = f"the function runs op by op, but fails {how}: {cause_of(error)}"
            raise GraphtoolError(problem, "Add --debug for the trace.") from error
        with jax.set_mesh(None):
            return {name: RunValue(on_one_device(arrays[place])) for name, place in self._places.items()}

    def _ways(self, compiled: Results | None) -> dict[str, Results]:
        whole = self._whole()
        compiled = compiled or self._results_of(whole.compiled, "under jax.jit")
        is_one_program = is_jitted(self._call.function) and not self._call.options.transforms
        called = compiled if is_one_program else self._results_of(whole.eager, "when it is called")
        return {OP_BY_OP: self.results, AS_CALLED: called, JITTED: compiled}


def _bytes(variables: Sequence[Any]) -> int:
    avals = [each.aval for each in variables if isinstance(each.aval, jax.core.ShapedArray)]
    return sum(math.prod(each.shape) * each.dtype.itemsize for each in avals)

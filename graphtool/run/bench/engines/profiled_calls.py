"""Run a compiled program under JAX's profiler."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from graphtool.errors import GraphtoolError, shorten
from graphtool.exporters import private
from graphtool.exporters.export import Staged
from graphtool.exporters.hlo.profiled import read_profile
from graphtool.exporters.jax.inputs import evaluate_inputs, is_one_array
from graphtool.ir import Module, lookup
from graphtool.ir.calls import callees_first
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_of
from graphtool.ir.timing import Timing
from graphtool.program.calling import is_fusion, runs_of
from graphtool.run.bench.engines.inputs import HostArray, Inputs, arrays_in
from graphtool.run.bench.engines.memory import require_room
from graphtool.usercode.binding import Argument
from graphtool.usercode.inputs import Given

# Runs are added until they have taken this long, or recorded this much.
_SECONDS, _BYTES = 1.0, 32 << 20
_FEWEST_RUNS, _MOST_RUNS = 3, 20
# A call that takes longer is profiled only once.
_LONG_SECONDS = 10.0
# Each takes about a kilobyte while it is recorded and read.
_MOST_OPS = 3_000_000


class Executable(NamedTuple):
    compiled: Any
    users_trace: Any
    """For the user's own `jit`, which takes Python numbers too. None for ours, which takes only arrays."""


def real_inputs(inputs: Any, reference: str) -> Given:
    """A function that makes them is first run abstractly, to learn their size."""
    given = evaluate_inputs(inputs, reference)
    arrays = arrays_in(given)
    if not (callable(inputs) and any(type(each) is jax.ShapeDtypeStruct and is_one_array(each) for each in arrays)):
        return given
    _require_copies(arrays, 3)
    return evaluate_inputs(inputs(), reference)


def _require_copies(arrays: Sequence[Any], copies: int) -> None:
    require_room(f"{copies} copies of the inputs", copies * sum(each.size * each.dtype.itemsize for each in arrays))


def with_times(staged: Staged, platform: str) -> Staged:
    """The running step, for the finished program of a traced call."""
    module, call = staged.module, staged.call
    assert call and staged.compiled
    with call.as_traced(), jax.default_device(jax.devices(platform)[0]):
        timing = time_ops(Executable(staged.compiled, staged.users_trace), module, call.arguments, platform)
    return staged._replace(module=module._replace(report=module.report._replace(timing=timing)))


def time_ops(executable: Executable, module: Module, arguments: Sequence[Argument], platform: str) -> Timing:
    if (ops := _ops_run(module)) > _MOST_OPS:
        problem = f"a call runs about {ops:,} ops, and a profile can hold {_MOST_OPS:,}"
        raise GraphtoolError(problem, "Give its loops fewer trips.")
    device, used = jax.devices(platform)[0], executable.compiled.memory_analysis()
    _require_copies(arrays_in([each.value for each in arguments]), 2)
    caller = _Caller(executable, arguments)
    if used:
        needed = used.temp_size_in_bytes + used.output_size_in_bytes - used.alias_size_in_bytes
        sharing = len(executable.compiled.runtime_executable().local_devices()) if platform == "cpu" else 1
        require_room("the results and the temporaries", needed * sharing, device)
    plain = [caller.call()]
    while len(plain) <= _FEWEST_RUNS and sum(plain) < _SECONDS:
        plain.append(caller.call())
    # How many events a run makes is known only afterwards, so the first is profiled alone.
    timing, recorded = _profiled(caller, 1)
    if timing.wall < _LONG_SECONDS and recorded < _BYTES:
        affordable = min(_SECONDS / timing.wall, _BYTES / recorded, _MOST_RUNS)
        timing, _ = _profiled(caller, max(_FEWEST_RUNS, int(affordable)))
    # The first call is the warm-up.
    return timing._replace(unprofiled=sum(plain[1:]) / len(plain[1:]) if plain[1:] else None)


def _ops_run(module: Module) -> int:
    """With one trip where they are not known. The CPU runs a small loop as one op."""
    counts: dict[str, int] = {}
    for each in callees_first(module):
        counts[each.name] = 0
        for node in each.nodes:
            facts = facts_of(node)
            if not (facts.has(Trait.VIEW) or facts.kind == Kind.CONSTANT):
                counts[each.name] += 1
            if not (is_fusion(node) or "xla_cpu_small_call" in lookup(node.attributes, "frontend_attributes")):
                trips = [1 if (runs := runs_of(node, call)) is None else runs for call in node.calls]
                counts[each.name] += sum(
                    counts[call.computation] * n for call, n in zip(node.calls, trips, strict=True)
                )
    return counts[module.entry]


def _profiled(caller: "_Caller", runs: int) -> tuple[Timing, int]:
    """With the bytes that its events took."""
    settings = jax.profiler.ProfileOptions()
    settings.python_tracer_level = 0
    session = private.profiler_session(settings)
    try:
        calls = tuple(caller.call() for _ in range(runs))
    finally:
        data = session.stop()
    found = read_profile([("the profile", data)])
    recorded = len(data) - sum(len(each.proto) for each in found)
    timing = next((each.timing for each in found if each.program.name == caller.name and each.timing), None)
    if not timing:
        hint = "XLA may have left it nothing to do; `graphtool export --stage optimized` shows what is left."
        raise GraphtoolError(f"the profiler recorded no op of {caller.name}", hint)
    return timing._replace(calls=calls), max(recorded, 1)


class _Caller:
    """Every call starts from the same values, whatever the last one donated or wrote to."""

    def __init__(self, executable: Executable, arguments: Sequence[Argument]) -> None:
        self._compiled = compiled = executable.compiled
        self.name: str = compiled.runtime_executable().hlo_modules()[0].name
        inputs = Inputs(arguments)
        positional, named = inputs.arguments(inputs.arrays)
        self._sources = _taken_by(executable, arguments, positional, named)
        self._shardings = compiled.in_tree.flatten_up_to(compiled.input_shardings)
        self._values = list(map(self._placed, range(len(self._sources))))

    def _placed(self, position: int) -> Any:
        source, sharding = self._sources[position], self._shardings[position]
        value = source.on_device() if isinstance(source, HostArray) else source
        if isinstance(value, jax.Ref) or sharding is None:
            return value
        return jax.block_until_ready(jax.device_put(value, sharding))

    def call(self) -> float:
        """Its seconds."""
        for position, value in enumerate(self._values):
            if isinstance(value, jax.Ref) or (isinstance(value, jax.Array) and value.is_deleted()):
                self._values[position] = self._placed(position)
        positional, named = jax.tree.unflatten(self._compiled.in_tree, self._values)
        refs = [each for each in self._values if isinstance(each, jax.Ref)]
        started = time.perf_counter()
        try:
            results = jax.tree.leaves(self._compiled(*positional, **named))
            # A ref cannot be waited for, but what is read from it can.
            jax.block_until_ready(results or [each[...] for each in refs])
            jax.effects_barrier()
        except jax.errors.JaxRuntimeError as error:
            # A callback's error comes after its whole traceback.
            reason = shorten(str(error).strip().rpartition("\n")[2], 300)
            hint = "Shapes get seeded values. If it needs others, give real arrays with --inputs."
            raise GraphtoolError(f"{self.name} failed when it ran: {reason}", hint, str(error)) from None
        return time.perf_counter() - started


def _taken_by(
    executable: Executable, arguments: Sequence[Argument], positional: list[Any], named: dict[str, Any]
) -> list[Any]:
    """The leaves that the program takes, in its order."""
    if executable.users_trace is None:
        given = iter(positional)
        values = [named[each.name] if each.is_keyword else next(given) for each in arguments]
        return [leaf for leaf in jax.tree.leaves(values) if isinstance(leaf, HostArray)]
    wanted, wanted_by_name = executable.compiled.args_info
    if len(wanted) < len(positional):
        # The others are static. Only its name tells a static number from one that is traced.
        traced = executable.users_trace.jaxpr.jaxpr.debug_info.arg_names or ()
        names = [each.name for each in arguments if not each.is_keyword]
        positional = [
            value
            for name, value in zip(names, positional, strict=True)
            if _has_arrays(value) or any(f"{each}.".startswith((f"{name}.", f"{name}[")) for each in traced)
        ]
    leaves = jax.tree.leaves((positional, {name: named[name] for name in wanted_by_name}))
    if len(leaves) != executable.compiled.in_tree.num_leaves:
        raise GraphtoolError(
            "--profile cannot tell which arguments are static", "Give the numbers that are not as arrays."
        )
    return leaves


def _has_arrays(value: Any) -> bool:
    return any(isinstance(leaf, HostArray) for leaf in jax.tree.leaves(value))

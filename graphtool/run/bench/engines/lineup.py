"""One target's engines, which stay ready between the command's requests."""

import contextlib
import dataclasses
import os
import platform
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.numpy_code.proxy import in_jax
from graphtool.exporters.jax.standins import StandIns, in_numpy
from graphtool.exporters.options import Hardware
from graphtool.exporters.python.frameworks import require_timeable
from graphtool.run.bench.engines.engine import BenchJob, Engine
from graphtool.run.bench.engines.inputs import Inputs, Recipe
from graphtool.run.bench.engines.memory import TooLargeError
from graphtool.run.bench.engines.on_host import Numba, Numpy, in_numba
from graphtool.run.bench.engines.on_jax import ASYNC_ELEMENTS, Compiled, Eager, NotJaxError
from graphtool.run.bench.engines.records import Batch, BenchMachine, CallResults, Setup
from graphtool.run.bench.engines.state import SavedRefs
from graphtool.usercode.binding import Argument
from graphtool.usercode.failures import describe_failure
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions

_ASYNC_DISPATCH = "jax_cpu_enable_async_dispatch"


def dispatch_synchronously() -> None:
    """JAX reads this once, when it first needs a device."""
    jax.config.update(_ASYNC_DISPATCH, False)


def _next_to_nothing(x: Any) -> Any:
    return -x


def _first_element(x: Any) -> Any:
    """For Numba, where making an array costs more than the call."""
    return x[0]


class Lineup:
    def __init__(
        self, function: Any, name: str, source: Any, options: TraceOptions, hardware: Hardware, frames: FrameMaker
    ) -> None:
        require_timeable(function, options)
        self._function, self._options, self._frames = function, options, frames
        self._platform = hardware.platform
        self._device = _device(hardware)
        if hardware.platform != jax.default_backend():
            jax.config.update("jax_default_device", self._device)
        # A cached executable would take no time to compile.
        jax.config.update("jax_enable_compilation_cache", False)
        self._refs = SavedRefs()
        self._recipe = Recipe(function, name, source, options)
        self._job: BenchJob | None = None
        self._engines: dict[str, Engine] = {}
        self._too_large: TooLargeError | None = None

    def check(self, all_sizes: list[Mapping[str, int]], copies: int) -> BenchMachine:
        for sizes in all_sizes:
            self._recipe.check(sizes, copies)
        is_async = bool(jax.config.values[_ASYNC_DISPATCH]) if self._device.platform == "cpu" else None
        versions = {"Python": platform.python_version(), "JAX": jax.__version__, "NumPy": np.__version__}
        return BenchMachine(self._device.device_kind, is_async, versions)

    def load(self, sizes: Mapping[str, int], copies: int) -> str:
        """Gives a digest of the inputs."""
        self._job, self._engines, self._too_large = None, {}, None
        # Other targets have taken their share since the first check.
        self._recipe.check(sizes, copies)
        with self._explained():
            self._job = BenchJob(
                self._function, self._recipe.make(sizes), self._options, self._frames, self._refs, self._platform
            )
            # JAX's own start-up is no part of the first engine's work.
            jax.jit(lambda x: x + 1)(jax.device_put(np.float32(0))).block_until_ready()
            return self._job.inputs.digest()

    def prepare(self, name: str) -> tuple[Setup, CallResults]:
        assert self._job
        if self._too_large:
            raise GraphtoolError(self._too_large.message, self._too_large.hint)
        if name != "jax-eager":
            # Or this engine would get the traces of the one before for nothing.
            jax.clear_caches()
            for engine in self._engines.values():
                engine.lose_caches()
        with self._explained():
            try:
                self._engines[name], values = _prepared(name, self._job)
            except TooLargeError as error:
                self._too_large = error
                raise
        setup = self._engines[name].setup
        if name == "jax-jit" and self._options.autograph:
            setup.notes += ("converted by --autograph",)
        return setup, values

    def prepare_floor(self, key: str, name: str, is_async: bool) -> None:
        """The same engine, on a function that has next to nothing to compute."""
        inputs = Inputs([Argument("x", np.ones(2 * ASYNC_ELEMENTS if is_async else 1, np.float32))])
        function = _first_element if name == "numba" else _next_to_nothing
        job = BenchJob(function, inputs, TraceOptions(), _Ours(), self._refs, self._platform)
        self._engines[key], _ = _prepared(name, job)

    def batch(self, key: str) -> Batch:
        # The first call has shown what the function prints.
        with self._explained(), open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            return self._engines[key].batch()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            raise describe_failure(error, self._frames) from None


class _Ours(FrameMaker):
    """Takes the floor's function for a user's, which is all that Numba is given."""

    def is_users(self, path: str) -> bool:
        return path == __file__


def _device(hardware: Hardware) -> Any:
    try:
        devices = jax.devices(hardware.platform)
    except RuntimeError:
        problem = f"--platform {hardware.platform} needs a real device to be timed, and JAX finds none here"
        raise GraphtoolError(problem, "`graphtool stats` counts the cost with no device.") from None
    if hardware.devices and len(devices) < hardware.devices:
        raise GraphtoolError(f"--devices {hardware.devices} was asked for, but JAX has only {len(devices)}")
    return devices[0]


def _prepared(name: str, job: BenchJob) -> tuple[Engine, CallResults]:
    engine: Engine
    if name in ("numpy", "numba"):
        stand_ins = StandIns(job.function, job.frames, in_numpy if name == "numpy" else in_numba(job.frames))
        engine = (Numpy if name == "numpy" else Numba)(job, stand_ins)
        if stand_ins.stand_for(jnp):
            engine.setup.notes += ("NumPy stands in for jax.numpy",)
        return engine, engine.prepare()
    if name == "autograph":
        job = dataclasses.replace(job, options=dataclasses.replace(job.options, autograph=True))
    kind = Eager if name == "jax-eager" else Compiled
    try:
        engine = kind(job, StandIns(job.function, job.frames, lambda value: value))
        return engine, engine.prepare()
    except (jax.errors.TracerArrayConversionError, NotJaxError) as as_written:
        # Only now, since JAX code also uses NumPy, for shapes and constants.
        stand_ins = StandIns(job.function, job.frames, in_jax)
        if not stand_ins.stand_for(np):
            raise
        engine = kind(job, stand_ins)
        engine.setup.notes += ("jax.numpy stands in for NumPy",)
        try:
            return engine, engine.prepare()
        except AttributeError:  # it uses a part of NumPy that JAX lacks
            raise as_written from None

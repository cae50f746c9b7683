"""Follow each jitted function from its trace to its compilation, for the rest of the process."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, Protocol

from graphtool.exporters.private.features import Feature
from graphtool.exporters.private.hooks import HookedCall, HookSteps, install_hook
from graphtool.exporters.private.names import lookup

_PJIT, _PXLA = "jax._src.pjit", "jax._src.interpreters.pxla"
_COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"


class JitCall(NamedTuple):
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    static_numbers: Sequence[int]
    static_names: Sequence[str]
    caller: FrameType


class Lowering(NamedTuple):
    name: str
    program: Any
    """A closed jaxpr, with the inputs that it never reads."""
    shardings: Sequence[Any]
    result_shardings: Sequence[Any]
    donated: Sequence[bool]


class JitWatcher(Protocol):
    def tracing(self, call: JitCall) -> contextlib.AbstractContextManager[Any]:
        """What it gives on entry comes back to `lowered`."""

    def lowered(self, lowering: Lowering, traced: Any) -> Any:
        """`traced` is None for a program that was not seen to be traced. The result comes back to `compiling`."""

    def compiling(self, lowered: Any, devices: Sequence[Any] | None) -> contextlib.AbstractContextManager[None]: ...

    def missed(self) -> None:
        """JAX has compiled a program that the hooks did not see."""


def watch_jit(watcher: JitWatcher) -> None:
    hooks = _JitHooks(watcher)
    programs = Feature("compiled programs")
    install_hook(Feature("the arguments of jitted functions"), _PJIT, "_trace_for_jit", hooks.trace)
    install_hook(programs, _PXLA, "lower_sharding_computation", hooks.lower)
    install_hook(programs, _PXLA, "MeshComputation compile", hooks.finish)
    install_hook(programs, "jax._src.compiler", "compile_or_get_cached", hooks.compile)
    if lookup("jax", "__version_info__") >= (0, 12, 2):
        install_hook(Feature("unused inputs and static arguments"), _PJIT, "_finalize_lojax", hooks.prune)
    # A hook on a function that JAX no longer calls would fail in silence, but for this public count.
    lookup("jax.monitoring", "register_event_duration_secs_listener")(hooks.on_event)


class _JitHooks:
    def __init__(self, watcher: JitWatcher) -> None:
        self._watcher = watcher
        self._traced: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._unpruned: weakref.WeakKeyDictionary[Any, Lowering] = weakref.WeakKeyDictionary()
        self._lowered: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._thread = threading.local()

    def trace(self, call: HookedCall) -> HookSteps:
        statics = call["ji"].static_argnums, call["ji"].static_argnames
        with self._watcher.tracing(JitCall(call["fun"], call["args"], call["kwargs"], *statics, call.caller)) as traced:
            result = yield
        self._traced[result.params["jaxpr"]] = traced

    def prune(self, call: HookedCall) -> HookSteps:
        """From 0.12.2 on, JAX drops unused inputs and discharges refs before it lowers."""
        pruned = yield
        # JAX's cache keeps the pruned program for as long as anything holds the whole one.
        whole = weakref.ref(call["jaxpr"])
        self._unpruned[pruned.jaxpr] = Lowering(
            "", whole, call["in_shardings"], call["out_shardings"], call["donated_invars"]
        )

    def lower(self, call: HookedCall) -> HookSteps:
        lowered = yield
        parameters = "fun_name", "closed_jaxpr", "in_shardings", "out_shardings", "donated_invars"
        lowering = Lowering(*(call[each] for each in parameters))
        whole = self._unpruned.get(lowering.program)
        if whole and (program := whole.program()) is not None:
            # Only the inputs that were kept have the shardings of the arrays that they were given.
            given = dict(zip(sorted(call["kept_var_idx"]), lowering.shardings, strict=False))
            shardings = [given.get(position, stated) for position, stated in enumerate(whole.shardings)]
            lowering = whole._replace(name=lowering.name, program=program, shardings=shardings)
        self._lowered[lowered] = self._watcher.lowered(lowering, self._traced.get(lowering.program))

    def finish(self, call: HookedCall) -> HookSteps:
        """It may find the executable in JAX's cache, and not compile."""
        self._thread.lowered = self._lowered.get(call["self"])
        try:
            yield
        finally:
            self._thread.lowered = None

    def compile(self, call: HookedCall) -> HookSteps:
        self._thread.has_seen = False
        lowered = getattr(self._thread, "lowered", None)
        if lowered is None:
            return
        devices = None
        with Feature("the devices of programs"):
            devices = list(call["executable_devices"])
        self._thread.has_seen = True
        try:
            with self._watcher.compiling(lowered, devices):
                yield
        except Exception:
            self._thread.has_seen = False
            raise

    def on_event(self, event: str, *_: object, **__: object) -> None:
        if event == _COMPILE_EVENT and not vars(self._thread).pop("has_seen", False):
            with Feature("compiled programs"):
                self._watcher.missed()

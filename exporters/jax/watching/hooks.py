"""Have JAX report each program that it compiles, for the rest of the process.

A call that hits JAX's cache never comes here, so the program runs at its own speed.
"""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import jax
from jax.extend import source_info_util

from graphtool.exporters import private
from graphtool.exporters.jax import layer_marks
from graphtool.exporters.jax.declarations import Declarations
from graphtool.exporters.jax.watching.calls import WatchedCall, call_of, read_roles, seeing_through_wrapper
from graphtool.exporters.jax.watching.compilation import Compilation
from graphtool.exporters.jax.watching.facts import device_text
from graphtool.exporters.op_names import phase_of
from graphtool.usercode.frames import OWN_FOLDERS, FrameMaker


class CaptureListener(Protocol):
    def compiling(
        self, compilation: Compilation, devices: list[str] | None, settings: dict[str, str] | None
    ) -> contextlib.AbstractContextManager[None]:
        """It is left when the compiler is done. None stands for what could not be seen."""

    def missed(self) -> None:
        """JAX has compiled a program that could not be seen at all."""


def watch(frames: FrameMaker, listener: CaptureListener) -> None:
    with private.Feature("the lines that JAX gives to ops"):
        for folder in OWN_FOLDERS:
            source_info_util.register_exclusion(folder)
    private.watch_jit(_JaxWatcher(frames, listener))


class _JaxWatcher:
    def __init__(self, frames: FrameMaker, listener: CaptureListener) -> None:
        self._frames, self._listener = frames, listener
        self._thread = threading.local()
        # Recording layers changes JAX for all threads.
        self._recording = threading.Lock()

    @contextlib.contextmanager
    def tracing(self, jit: private.JitCall) -> Iterator[WatchedCall | None]:
        if getattr(self._thread, "is_tracing", False):
            yield None
            return
        call = call_of(jit)
        with contextlib.ExitStack() as stack:
            self._thread.is_tracing = True
            stack.callback(setattr, self._thread, "is_tracing", False)
            declarations = Declarations()
            if self._recording.acquire(blocking=False):
                stack.callback(self._recording.release)
                name = getattr(jit.function, "__name__", "")
                declarations = stack.enter_context(layer_marks.recording(self._frames, name, jit.caller))
            stack.callback(read_roles, call, declarations)
            stack.enter_context(seeing_through_wrapper(call, jit.function, self._frames))
            yield call

    def lowered(self, lowering: private.Lowering, call: WatchedCall | None) -> Compilation:
        return Compilation(*lowering, call, "" if call else _phase(), self._frames)

    def compiling(
        self, compilation: Compilation, devices: Sequence[Any] | None
    ) -> contextlib.AbstractContextManager[None]:
        names = None if devices is None else list(map(device_text, devices))
        return self._listener.compiling(compilation, names, _settings())

    def missed(self) -> None:
        self._listener.missed()


def _settings() -> dict[str, str] | None:
    with private.Feature("JAX's settings"):
        settings = {name: repr(value) for name, value in jax.config.values.items()}
        return settings | {"the mesh": str(dict(jax.sharding.get_abstract_mesh().shape))}
    return None


def _phase() -> str:
    entries = private.name_stack_entries(source_info_util.current_name_stack())
    transforms = [name for name, is_transform in entries if is_transform]
    return phase_of(transforms) or " ".join(transforms)

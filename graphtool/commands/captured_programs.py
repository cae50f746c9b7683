"""Save and report each program that a script compiles, within the script's own process."""

import contextlib
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from graphtool.exporters import private
from graphtool.exporters.jax.watching.compilation import Compilation
from graphtool.renderers.json import render_json
from graphtool.run.capture.causes import UNSEEN, Circumstances, reason_for, signature_of
from graphtool.run.capture.folder import Folder
from graphtool.run.capture.records import CapturedProgram
from graphtool.run.capture.stopping import Stopper
from graphtool.usercode.frames import FrameMaker

_CAUSES = private.Feature("signatures and causes")


class ProgramRecorder:
    def __init__(
        self, folder: str, stop_after: str, frames: FrameMaker, report: Callable[..., None], stopper: Stopper
    ) -> None:
        self._folder, self._stop_after, self._frames = Folder(folder), stop_after, frames
        self._report, self._stopper = report, stopper
        self._earlier: dict[tuple[object, ...], list[Circumstances]] = {}
        self._saved: weakref.WeakKeyDictionary[Compilation, str] = weakref.WeakKeyDictionary()
        self._programs, self._lock = 0, threading.RLock()

    @contextlib.contextmanager
    def compiling(
        self, compilation: Compilation, devices: list[str] | None, settings: dict[str, str] | None
    ) -> Iterator[None]:
        """The graph is saved first, since compiling may be what ends the run."""
        if os.getpid() != self._stopper.process:
            yield
            return
        is_last = not compilation.is_eager and self._is_last(compilation.title)
        if self._stopper.has_stopped:
            # An interrupted compilation is not cached, so each later call of the function comes here.
            if is_last:
                self._stopper.stop()
            yield
            return
        with self._lock:
            number = None if compilation.is_eager else self._record(compilation, devices, settings)
        title = compilation.title
        if compilation.is_eager or compilation in self._saved:
            compilation.release()
        started = time.perf_counter()
        yield
        seconds = time.perf_counter() - started
        if number is None:
            self._report("eager", title, seconds)
            return
        self._report("compiled", number, seconds)
        if is_last:
            self._stopper.stop()

    def missed(self) -> None:
        self._report("missed")

    def _is_last(self, title: str) -> bool:
        return bool(self._stop_after) and fnmatchcase(title, self._stop_after)

    def _record(self, compilation: Compilation, devices: list[str] | None, settings: dict[str, str] | None) -> int:
        program = CapturedProgram(compilation.title, "", self._calling_line(), None)
        with _CAUSES:
            self._explain(program, compilation, devices, settings)
        if program.reason and program.called_at:
            program.reason += f", at {program.called_at}"
        try:
            # One lowering may be compiled again, with other options.
            if compilation not in self._saved:
                content = render_json(compilation.module()).encode()
                self._saved[compilation] = self._folder.save(compilation.title, content)
            program.file = self._saved[compilation]
        except Exception as error:
            if not private.is_our_fault(error):
                raise
            program.problem = str(error) if isinstance(error, OSError) else private.fault_text(error)
        self._report("program", vars(program))
        self._programs += 1
        return self._programs - 1

    def _explain(
        self,
        program: CapturedProgram,
        compilation: Compilation,
        devices: list[str] | None,
        settings: dict[str, str] | None,
    ) -> None:
        call = compilation.call
        function, arguments = (call.function, call.arguments) if call else (None, None)
        key = compilation.title, compilation.home, compilation.phase, not function
        if key in self._earlier:
            program.reason = UNSEEN.format("how the calls differ")
        earlier = self._earlier.setdefault(key, [])
        now = Circumstances(function, arguments, compilation.inputs, compilation.placements, devices, settings)
        program.signature = f"{compilation.phase} {signature_of(arguments or now.inputs)}".lstrip()
        earlier.append(now)
        if len(earlier) > 1:
            program.reason = reason_for(now, earlier[:-1])

    def _calling_line(self) -> str:
        frame: Any = sys._getframe()
        while frame and not self._frames.is_users(frame.f_code.co_filename):
            frame = frame.f_back
        return str(self._frames.frame(frame.f_code.co_filename, frame.f_lineno)) if frame else ""

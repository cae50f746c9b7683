"""The process in which `capture` runs a script. Until the script imports JAX, this has imported next to nothing."""

import _thread
import builtins
import contextlib
import json
import os
import runpy
import sys
import threading
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any, NamedTuple

from graphtool.run.capture.records import event
from graphtool.run.capture.stopping import Stopper
from graphtool.usercode.after_import import after_import
from graphtool.usercode.frames import FrameMaker


class CaptureRequest(NamedTuple):
    script: str
    is_module: bool
    arguments: list[str]
    folder: str
    stop_after: str
    events: int
    """The pipe to report to, which unlike a file works on a full disk."""
    lifeline: int
    """A pipe that closes if the command dies."""


class _Reporter:
    """It says nothing from a fork, or once the script has closed the pipe, whose number may then be a file's."""

    def __init__(self, pipe: int) -> None:
        self._pipe, self._identity = pipe, os.fstat(pipe)
        self._process, self._lock = os.getpid(), threading.RLock()

    def is_heard(self) -> bool:
        return os.getpid() == self._process and _is_still(self._pipe, self._identity)

    def __call__(self, kind: str, *values: Any) -> None:
        if self.is_heard():
            with self._lock, contextlib.suppress(OSError), open(self._pipe, "w", closefd=False) as events:
                events.write(event(kind, *values))


def _is_still(descriptor: int, identity: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), identity)
    except OSError:
        return False


def _end_with_the_command(lifeline: int, stopper: Stopper) -> None:
    with contextlib.suppress(OSError):
        os.read(lifeline, 1)
        stopper.stop()


def _watch(request: CaptureRequest, frames: FrameMaker, report: _Reporter, stopper: Stopper) -> None:
    from graphtool.exporters.private import Feature

    with Feature("compiled programs"):
        from graphtool.commands.captured_programs import ProgramRecorder
        from graphtool.exporters.jax.watching.hooks import watch

        watch(frames, ProgramRecorder(request.folder, request.stop_after, frames, report, stopper))
        return
    report("missed")


def _run(request: CaptureRequest) -> None:
    frames = FrameMaker(user_package=request.script.partition(".")[0] if request.is_module else "")
    for pipe in (request.events, request.lifeline):
        os.set_inheritable(pipe, False)
    report, terminal = _Reporter(request.events), os.fstat(2)
    stopper = Stopper(lambda children: report("stopped", children))
    # `threading` does not list this thread, so a script that joins all threads does not wait for it.
    _thread.start_new_thread(_end_with_the_command, (request.lifeline, stopper))
    after_import("jax", lambda: _watch(request, frames, report, stopper))
    # Standard output is the command's standard error, so the two must keep their order.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        _run_as_main(request)
    except SystemExit:
        raise
    except BaseException as error:
        if not isinstance(error, KeyboardInterrupt):
            _report_failure(error, frames, report)
        # The command says in a few lines what Python would print there.
        _leave_to_excepthook(is_told=report.is_heard() and sys.stderr is sys.__stderr__ and _is_still(2, terminal))
        raise
    finally:
        stopper.has_script_ended = True


def _report_failure(error: BaseException, frames: FrameMaker, report: _Reporter) -> None:
    # The script's error must reach its `excepthook`, even if it cannot be put into words.
    with contextlib.suppress(Exception):
        from graphtool.usercode.failures import describe_failure

        failure = describe_failure(error, frames)
        report("failed", failure.message, failure.hint, failure.trace)


def _leave_to_excepthook(is_told: bool) -> None:
    """Python itself calls the hook, and so deals with one that fails or exits. This takes our frames off first."""
    scripts_hook = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        sys.excepthook = scripts_hook
        while trace and (trace.tb_frame.f_globals is globals() or trace.tb_frame.f_globals is vars(runpy)):
            trace = trace.tb_next
        if scripts_hook is not sys.__excepthook__ or not is_told:
            scripts_hook(kind, error.with_traceback(trace), trace)

    sys.excepthook = hook


def _run_as_main(request: CaptureRequest) -> None:
    """As Python does. `runpy`'s public functions take `__main__` away before `atexit` could pickle its classes."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    sys.argv = ["-m" if request.is_module else request.script, *request.arguments]
    sys.orig_argv = [sys.orig_argv[0], *(["-m"] if request.is_module else []), request.script, *request.arguments]
    if not os.environ.get("PYTHONSAFEPATH"):
        sys.path.insert(0, os.getcwd() if request.is_module else os.path.dirname(os.path.realpath(request.script)))
    if request.is_module:
        runpy._run_module_as_main(request.script)  # type: ignore[attr-defined]
        return
    path = os.path.abspath(request.script)
    vars(module).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))


if __name__ == "__main__":
    _this_module = sys.modules[__name__]  # the script's takes its place there
    _run(CaptureRequest(*json.loads(sys.argv[1])))

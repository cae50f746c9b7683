"""Stop the script from within its own process, as Ctrl-C would, and see to it that it ends.

The script is first interrupted, and then has as long as it needs to tidy up. Only if it goes on instead, or waits for
a thread or a child that does, is it made to exit; and only if it catches that too is the process ended outright.
"""

import _thread
import atexit
import contextlib
import gc
import io
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from graphtool.run.capture.children import Child

GRACE_SECONDS = 10.0
_POLL_SECONDS = 0.05
_SECONDS_TO_UNWIND = 1.0
# The script may ignore SIGINT, and only the main thread could undo that. Next to nothing uses this signal.
_WAKE = signal.SIGURG
_WAITING_MODULES = ("threading", "subprocess", "multiprocessing")


class Stopper:
    def __init__(self, on_stop: "Callable[[list[Child]], None]") -> None:
        """For the main thread to make."""
        self._on_stop = on_stop
        self._main, self.process = threading.get_ident(), os.getpid()
        self._children: list[Child] = []
        self._first = threading.Lock()
        self._was_interrupted = threading.Event()
        self._interruptions = 0
        self._is_in_handler = self._is_exiting = False
        self.has_script_ended = False
        signal.signal(_WAKE, self._on_wake)
        atexit.register(self._flush_if_stopped)

    @property
    def has_stopped(self) -> bool:
        return self._first.locked()

    def stop(self) -> None:
        """The calling thread unwinds too, unless the script's own handler of Ctrl-C lets it go on."""
        if self._first.acquire(blocking=False):
            self._begin()
        elif _is_from_a_stop(sys.exception()) or self._is_in_handler or self._is_exiting:
            return  # the script is tidying up
        elif threading.get_ident() == self._main:
            self._interrupt(sys._getframe())
        if threading.get_ident() != self._main:
            raise SystemExit(0)

    def _begin(self) -> None:
        from graphtool.run.capture.children import interrupt_children

        self._children = interrupt_children()
        self._on_stop(self._children)
        # The last to be registered is the first to run.
        atexit.register(setattr, self, "_is_exiting", True)
        # Python 3.12 starts no thread once the main one has ended.
        with contextlib.suppress(RuntimeError):
            _thread.start_new_thread(self._see_that_it_ends, (weakref.WeakSet(_files_being_written()),))
        if threading.get_ident() == self._main:
            self._interrupt(sys._getframe())
        elif not self.has_script_ended:
            signal.pthread_kill(self._main, _WAKE)
            # Else the main thread could learn of this one's end first, and be interrupted while it tidies up.
            self._was_interrupted.wait(_SECONDS_TO_UNWIND)

    def _on_wake(self, _: int, frame: FrameType | None) -> None:
        if self.has_stopped:
            self._interrupt(frame)

    def _interrupt(self, frame: FrameType | None) -> None:
        """In the main thread."""
        self._interruptions += 1
        self._was_interrupted.set()
        if self._interruptions > 2:
            self._end_outright()
        if self._interruptions == 2:
            raise SystemExit(0)
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler):
            raise KeyboardInterrupt
        self._is_in_handler = True
        try:
            handler(signal.SIGINT, frame)
        finally:
            self._is_in_handler = False

    def _see_that_it_ends(self, opened_before: "weakref.WeakSet[Any]") -> None:
        from graphtool.run.capture.children import terminate

        while True:
            self._wait_out_the_grace()
            if any(each not in opened_before for each in _files_being_written()):
                continue  # it may be saving its results after the `except`
            with contextlib.suppress(Exception):
                print("Note: the script went on after it was interrupted, so it is made to exit.", file=sys.stderr)
            terminate(self._children)
            _raise_exit_in(_other_threads())
            time.sleep(_SECONDS_TO_UNWIND)
            if self._is_tidying_up():
                continue
            if self.has_script_ended:
                self._end_outright()
            signal.pthread_kill(self._main, _WAKE)

    def _wait_out_the_grace(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            if self._is_tidying_up():
                deadline = time.monotonic() + GRACE_SECONDS

    def _is_tidying_up(self) -> bool:
        """To wait for a thread or a child that has not ended is not that."""
        from graphtool.run.capture.children import still_running

        handled: Any = sys._current_exceptions().get(self._main)
        # Python 3.11 has the three parts of `exc_info` there.
        handled = handled[1] if isinstance(handled, tuple) else handled
        if not (self._is_in_handler or self._is_exiting or _is_from_a_stop(handled)):
            return False
        frame = sys._current_frames().get(self._main)
        is_waiting = frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] in _WAITING_MODULES
        return not (is_waiting and (_other_threads() or still_running(self._children)))

    def _flush_if_stopped(self) -> None:
        """A daemon thread never unwinds, so nothing else would close its files."""
        if self.has_stopped:
            _flush_files()

    def _end_outright(self) -> NoReturn:
        if not self._is_exiting:
            atexit._run_exitfuncs()
        _flush_files()
        os._exit(0)


def _is_from_a_stop(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, (KeyboardInterrupt, SystemExit)):
            return True
        error = error.__context__
    return False


def _other_threads() -> list[threading.Thread]:
    """Those that Python waits for before it exits."""
    return [each for each in threading.enumerate() if not each.daemon and each is not threading.main_thread()]


def _raise_exit_in(threads: Iterable[threading.Thread]) -> None:
    import ctypes

    for thread in threads:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))


def _files_being_written() -> list[Any]:
    return [each for each in _objects_of(io.FileIO) if not each.closed and each.writable()]


def _flush_files() -> None:
    for file in _objects_of(io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            # To flush a stream that a thread is reading would wait for that thread.
            if file.writable():
                file.flush()


def _objects_of(*kinds: type) -> list[Any]:
    """Not by `isinstance`, which would wake a lazy proxy."""
    return [each for each in gc.get_objects() if type(each) in kinds]

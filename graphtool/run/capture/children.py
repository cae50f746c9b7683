"""The processes that a script has started, and that a terminal's Ctrl-C would reach along with it."""

import contextlib
import os
import signal
from collections.abc import Iterable

import psutil

Child = tuple[int, float]
"""Its id and its start time, since an id may be given out again."""


def interrupt_children() -> list[Child]:
    """One that was put in a process group of its own is meant to outlive the script."""
    interrupted = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):
            if os.getpgid(process.pid) == os.getpgrp():
                interrupted.append((process.pid, process.create_time()))
                process.send_signal(signal.SIGINT)
    return interrupted


def still_running(children: Iterable[Child]) -> list[psutil.Process]:
    running = []
    for pid, started in children:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.create_time() == started and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def terminate(children: Iterable[Child]) -> None:
    for process in still_running(children):
        with contextlib.suppress(psutil.Error):
            process.terminate()

"""Keep a record of the files that were read, so that no output takes the place of one.

A command and each of its workers record what Python opens, and a worker's record comes back with its answer. In a
program that only imports graphtool nothing is watched, and the record has what the readers `note`.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from graphtool.support.auditing import watch_events

File = str | int
"""An absolute path, or a descriptor."""


@dataclass
class FilesRead:
    files: set[File] = field(default_factory=set)
    saved_graphs: dict[File, str] = field(default_factory=dict)
    """The format of each file that holds one saved graph and nothing else."""

    def __or__(self, other: "FilesRead") -> "FilesRead":
        return FilesRead(self.files | other.files, self.saved_graphs | other.saved_graphs)


_of_process: FilesRead | None = None
_of_thread: ContextVar[FilesRead | None] = ContextVar("files_read", default=None)


def current() -> FilesRead:
    return _of_thread.get() or _of_process or FilesRead()


@contextlib.contextmanager
def recording() -> Iterator[FilesRead]:
    """Record what any thread opens."""
    global _of_process
    _watch_opens()
    _of_process = FilesRead()
    try:
        yield _of_process
    finally:
        _of_process = None


@contextlib.contextmanager
def apart() -> Iterator[FilesRead]:
    """Go on in a copy of the record, which only this thread adds to."""
    copy = current() | FilesRead()
    token = _of_thread.set(copy)
    try:
        yield copy
    finally:
        _of_thread.reset(token)


def note(files: Iterable[File]) -> None:
    current().files.update(map(absolute, files))


def note_saved_graph(file: File, format_: str) -> None:
    current().saved_graphs[absolute(file)] = format_


def absolute(file: File) -> File:
    # Not `abspath`, which is wrong about `link/..`.
    return file if isinstance(file, int) or os.path.isabs(file) else os.path.join(os.getcwd(), file)


def imported_files() -> set[str]:
    """Python opens neither an extension nor a source whose bytecode is cached."""
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType)]
    # Any ordinary look at a lazy module would import it.
    files = (object.__getattribute__(each, "__dict__").get("__file__") for each in modules)
    return {file for file in files if isinstance(file, str)}


@functools.cache
def _watch_opens() -> None:
    watch_events({"open": _on_open})


def _on_open(details: tuple[Any, ...]) -> None:
    if _of_process is None:
        return
    # An error here would be raised from the user's own call.
    with contextlib.suppress(OSError, TypeError, ValueError):
        file, _, flags = details
        if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_TRUNC):
            note([os.fsdecode(file)])

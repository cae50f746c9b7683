"""Read a target again whenever its code, or its file, is saved."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from pathlib import Path

from graphtool.commands.targets import Target
from graphtool.commands.warm import WarmTracer
from graphtool.errors import GraphtoolError
from graphtool.exporters.export import Export
from graphtool.stages import EVERY_STAGE

_POLL_SECONDS = 0.04


def readings(target: Target, keep_native: bool) -> Generator[Callable[[], Export], None, None]:
    """Yields at once, and then after each save. It never ends."""
    if target.reference == "-":
        raise GraphtoolError("--watch needs a file or a function, not standard input")
    if target.options.stage == EVERY_STAGE:
        raise GraphtoolError("--watch follows one stage, and not --stage all")
    with contextlib.ExitStack() as stack:
        read, files = partial(target.read, keep_native), {target.path}
        if target.is_python:
            if target.pass_:
                target = stack.enter_context(target.compiled_once())
            tracer = WarmTracer(target.reference, target.exporting(keep_native), target.options.timeout, target.folder)
            read, files = partial(_traced, stack.enter_context(tracer), target), tracer.files
        while True:
            started = time.time_ns()
            before = _stamps(files)
            yield read
            # A module that does not exist yet has no file to watch, so its folder stands in.
            watched = files or _with_modules([target.folder, *target.options.imports.pythonpath])
            now = _stamps(watched)
            is_saved = any(
                before.get(path, stamp) != stamp or (files and started < stamp[0] < time.time_ns())
                for path, stamp in now.items()
            )
            while not is_saved:
                time.sleep(_POLL_SECONDS)
                is_saved = _stamps(watched) != now
            # An editor may write a file in several steps.
            while now != (now := _stamps(watched)):
                time.sleep(_POLL_SECONDS)


def _traced(tracer: WarmTracer, target: Target) -> Export:
    if folder := target.options.dump_to:
        # It holds the passes of the code as it was.
        for name in os.listdir(folder):
            shutil.rmtree(os.path.join(folder, name))
    return tracer.trace()


def _with_modules(folders: Sequence[str]) -> set[str]:
    return {*folders, *(str(module) for folder in folders for module in Path(folder).glob("*.py"))}


def _stamps(paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    stamps = dict.fromkeys(paths, (0, 0))
    for path in stamps:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            stamps[path] = status.st_mtime_ns, status.st_size
    return stamps

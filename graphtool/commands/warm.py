"""Trace one target again and again, each time in a fresh worker that has already imported JAX."""

import contextlib
import importlib
import os
import sys
from functools import partial
from typing import NamedTuple, Self

from graphtool.commands.steps import export_here
from graphtool.errors import GraphtoolError
from graphtool.exporters.export import Export
from graphtool.exporters.options import ExportOptions
from graphtool.exporters.python import target
from graphtool.exporters.python.head_start import worker_for
from graphtool.support.isolation import Worker
from graphtool.usercode.frames import is_installed

_SETTINGS = ("JAX_", "XLA_", "CUDA_VISIBLE_DEVICES")


class _WarmResult(NamedTuple):
    result: Export | GraphtoolError
    files: list[str]
    libraries: list[str]
    settings: dict[str, str]
    """The variables that the user's code set, which JAX reads when it is imported."""


class WarmTracer:
    def __init__(self, reference: str, options: ExportOptions, timeout: float, folder: str) -> None:
        self._request = reference, options
        self._timeout, self._folder = timeout, folder
        self.files: set[str] = set()
        """The user's own, as far as any run got."""
        self._settings: dict[str, str] = {}
        self._worker = self._cold_worker()
        self._is_warm = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.close()

    def _cold_worker(self) -> Worker:
        return worker_for(target.environment_for(self._request[1]), self._folder)

    def trace(self) -> Export:
        libraries: list[str] = []
        try:
            run = self._run()
            if self._is_warm and run.settings != self._settings and isinstance(run.result, Export):
                # JAX was imported under settings that the code no longer has.
                self._worker = self._cold_worker()
                run = self._run()
            self.files.update(run.files)
            libraries, self._settings = run.libraries, run.settings
        finally:
            self._worker, self._is_warm = self._cold_worker(), True
            self._worker.prepare(partial(_warm_up, libraries, self._settings))
        if isinstance(run.result, GraphtoolError):
            raise run.result
        return run.result

    def _run(self) -> _WarmResult:
        with self._worker as worker:
            return target.call_in(worker, _trace_here, *self._request, self._timeout, self._folder)


def _warm_up(libraries: list[str], settings: dict[str, str]) -> None:
    before = dict(os.environ)
    os.environ.update(settings)
    for name in ("jax", "graphtool.exporters.jax.export", *libraries):
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    # The user's code must be seen to set them again.
    for key in settings:
        os.environ.pop(key)
    os.environ.update(before)


def _trace_here(reference: str, options: ExportOptions) -> _WarmResult:
    before, seen = dict(os.environ), target.Imports()
    importlib.invalidate_caches()
    try:
        result: Export | GraphtoolError = export_here(reference, options, seen)
    except GraphtoolError as error:
        result = error
    installed = [
        name for name, each in list(sys.modules.items()) if is_installed(getattr(each, "__file__", None) or "")
    ]
    own = reference.partition(":")[0].partition(".")[0]
    libraries = [name for name in installed if "." not in name and not name.startswith("_") and name != own]
    settings = {
        key: value for key, value in seen.environment.items() if key.startswith(_SETTINGS) and before.get(key) != value
    }
    return _WarmResult(result, seen.files, libraries, settings)

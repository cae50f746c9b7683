"""A target in its worker. An engine that hangs or crashes the worker costs only its own row."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphtool.errors import GraphtoolError
from graphtool.exporters.options import ExportOptions
from graphtool.exporters.python.target import call_in, environment_for
from graphtool.run.bench import requests
from graphtool.run.bench.engines.records import Batch, BenchMachine, CallResults, Setup
from graphtool.support.isolation import Worker, WorkerDiedError
from graphtool.usercode import loading
from graphtool.usercode.failures import places_in_dump, users_line
from graphtool.usercode.frames import FrameMaker

ENGINE_SECONDS = 30.0


@dataclass(frozen=True)
class Entrant:
    name: str
    reference: str
    options: ExportOptions
    folder: str
    timeout: float
    """For importing, and for making the inputs."""
    engine_timeout: float = ENGINE_SECONDS


class TooSlowError(GraphtoolError):
    pass


class Contestant:
    def __init__(self, entry: Entrant, engines: int, is_synchronous: bool) -> None:
        for each in filter(None, (entry.reference, entry.options.trace.inputs)):
            loading.split_reference(each)
        self.entry, self._is_synchronous = entry, is_synchronous
        # One for each engine, the original, and one to compare with.
        self._copies = engines + 2
        self._worker: Worker | None = None
        self._history: list[tuple[object, ...]] = []
        """The requests that bring a new worker to where the last one was."""

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None

    def check(self, all_sizes: list[Mapping[str, int]]) -> BenchMachine:
        machine: BenchMachine = self._ask(("check", all_sizes, self._copies), self.entry.timeout)
        return machine

    def load(self, sizes: Mapping[str, int]) -> str:
        self._history = []
        return str(self._remembered(("load", sizes, self._copies), self.entry.timeout))

    def prepare(self, engine: str) -> tuple[Setup, CallResults]:
        setup, values = self._remembered(("prepare", engine), self.entry.engine_timeout)
        return setup, values

    def prepare_floor(self, key: str, engine: str, is_async: bool) -> None:
        self._remembered(("prepare_floor", key, engine, is_async), max(self.entry.timeout, ENGINE_SECONDS))

    def batch(self, key: str) -> Batch:
        batch: Batch = self._ask(("batch", key), self.entry.engine_timeout)
        return batch

    def _remembered(self, request: tuple[object, ...], timeout: float) -> Any:
        answer = self._ask(request, timeout)
        self._history.append(request)
        return answer

    def _ask(self, request: tuple[object, ...], timeout: float) -> Any:
        try:
            return (self._worker or self._start()).call(requests.ask, *request, timeout=timeout)
        except WorkerDiedError as death:
            self.close()
            where = users_line(places_in_dump(death.stacks), FrameMaker(root=self.entry.folder))
            if death.timed_out:
                problem = f"it was stopped at the limit of {timeout:g} s{where}"
                raise TooSlowError(problem, "Raise it with --timeout.", death.stacks) from None
            raise GraphtoolError(f"the process that was running it {death}{where}", "", death.stacks) from None

    def _start(self) -> Worker:
        entry = self.entry
        # As for that stage, the platform must be the real one.
        compiled = dataclasses.replace(entry.options.stage, name="optimized")
        environment = environment_for(dataclasses.replace(entry.options, stage=compiled))
        self._worker = worker = Worker(environment, entry.folder)
        if self._is_synchronous:
            worker.prepare(requests.dispatch_synchronously)
        try:
            call_in(worker, requests.open_target, entry.reference, entry.options, entry.timeout, entry.folder)
            for request in self._history:
                worker.call(requests.ask, *request, timeout=entry.timeout)
        except GraphtoolError:
            self.close()
            raise
        return worker

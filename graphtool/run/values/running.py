"""Run a target in a worker, and bring back only what is said of it. Each side of a comparison has its own worker."""

import contextlib
import pickle
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from graphtool.errors import GraphtoolError
from graphtool.exporters.options import ExportOptions
from graphtool.exporters.python import frameworks, target
from graphtool.run.values.report import Comparison, ValuesRun
from graphtool.usercode.loading import split_reference

if TYPE_CHECKING:
    from graphtool.run.values.session import ValuesSession

_Result = TypeVar("_Result")


class ValuesJob(NamedTuple):
    reference: str
    options: ExportOptions
    timeout: float
    folder: str = "."


def run_values(job: ValuesJob, with_module: bool = False, against: ValuesJob | None = None) -> ValuesRun:
    if not against:
        return _in_worker(partial(_run_here, with_module=with_module), job)
    run, recording = _in_worker(partial(_record_here, with_module=with_module), job)
    comparison = _in_worker(partial(_compare_here, recording=recording), against)
    return run._replace(comparison=comparison)


def _in_worker(function: "partial[_Result]", job: ValuesJob) -> _Result:
    try:
        return target.in_worker(function, *job)
    except GraphtoolError as error:
        message = error.message.replace("importing and tracing", "running").replace("that was tracing", "that ran")
        raise GraphtoolError(message, error.hint, error.trace) from None


@contextlib.contextmanager
def _session(reference: str, options: ExportOptions) -> Iterator["ValuesSession"]:
    with target.imported(reference, options, target.Imports()) as (function, inputs, frames):
        if (framework := frameworks.framework_of(function, options.trace)) != "jax":
            raise GraphtoolError(f"values runs only JAX functions, and {reference} is written with {framework}")
        # Only now, since the user's module may set JAX's environment variables.
        from graphtool.run.values.session import ValuesSession, traced_on_real_inputs

        yield ValuesSession(
            traced_on_real_inputs(function, split_reference(reference)[1], inputs, options.trace, frames)
        )


def _run_here(reference: str, options: ExportOptions, with_module: bool) -> ValuesRun:
    with _session(reference, options) as session:
        return session.run(with_module)


def _record_here(reference: str, options: ExportOptions, with_module: bool) -> tuple[ValuesRun, bytes]:
    """The recording is pickled here, so that the command need not import JAX to hand it on."""
    with _session(reference, options) as session:
        run, recording = session.record(with_module)
        return run, pickle.dumps(recording)


def _compare_here(reference: str, options: ExportOptions, recording: bytes) -> Comparison:
    with _session(reference, options) as session:
        return session.compare(reference, pickle.loads(recording))

"""Trace a target under observation, in a worker, and bring back only the explanation."""

import dataclasses

from graphtool.exporters.python import target
from graphtool.run.explain.findings import judge
from graphtool.run.explain.observer import Observer
from graphtool.run.explain.report import Explanation
from graphtool.support.isolation import no_collection
from graphtool.usercode.calling import calls_watched_by
from graphtool.usercode.trace_options import TraceOptions


def explain_python(reference: str, options: TraceOptions, timeout: float, folder: str = ".") -> Explanation:
    # Simplifying drops the dead ops, and so does lowering.
    as_traced = dataclasses.replace(options, stage="jaxpr", simplify=False)
    return target.in_worker(_explain_here, reference, as_traced, timeout, folder)


def _explain_here(reference: str, options: TraceOptions) -> Explanation:
    observer = Observer()
    with calls_watched_by(observer):
        module = target.export_here(reference, options).module
    with no_collection():
        return judge(observer.observation, module, options.statics)

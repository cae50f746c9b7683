"""Trace a target under observation, in a worker, and bring back only the explanation."""

import dataclasses

from graphtool.exporters.options import ExportOptions
from graphtool.exporters.python import frameworks, target
from graphtool.run.explain.findings import judge
from graphtool.run.explain.observer import Observer
from graphtool.run.explain.report import Explanation
from graphtool.support.isolation import no_collection
from graphtool.usercode.calling import calls_watched_by
from graphtool.usercode.loading import split_reference


def explain_python(reference: str, options: ExportOptions, timeout: float, folder: str = ".") -> Explanation:
    # Simplifying drops the dead ops, and so does lowering.
    as_traced = dataclasses.replace(options, trace=dataclasses.replace(options.trace, simplify=False))
    return target.in_worker(_explain_here, reference, as_traced, timeout, folder)


def _explain_here(reference: str, options: ExportOptions) -> Explanation:
    observer = Observer()
    with (
        calls_watched_by(observer),
        target.imported(reference, options, target.Imports()) as (function, inputs, frames),
    ):
        exporter, name = frameworks.exporter_for(function, options), split_reference(reference)[1]
        module = exporter.export_target(function, name, inputs, options.trace, options.stage, frames).module
    with no_collection():
        return judge(observer.observation, module, options.trace.statics)

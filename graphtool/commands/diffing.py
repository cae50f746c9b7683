"""Read the two sides of a diff, and render their comparison."""

import dataclasses
import os
from collections.abc import Callable, Collection

from graphtool.analyses.changes import Stop
from graphtool.commands.options.formats import DRAWN
from graphtool.commands.options.settings import RenderOptions
from graphtool.commands.rendering import Renderer
from graphtool.commands.revisions import checked_out
from graphtool.commands.targets import Target
from graphtool.compare.diff import Diff
from graphtool.compare.merging import with_changes_marked
from graphtool.compare.report.revision import revision_of, spots_of
from graphtool.compare.report.summary import DiffReport
from graphtool.compare.verdict import compare
from graphtool.errors import GraphtoolError
from graphtool.exporters.export import Export
from graphtool.renderers.reports.comparison import caption, entry_line, report_json, report_markdown, report_text
from graphtool.support.isolation import in_parallel, no_collection
from graphtool.support.nesting import room_to_nest
from graphtool.usercode.trace_options import Redirect


def diff_targets(old: Target, new: Target, ignore: Collection[str]) -> Diff:
    if old.reference == new.reference == "-":
        raise GraphtoolError("only one side can be standard input")
    # --stage and --pass are for the Python side, unless there is none.
    is_one_a_dump = os.path.isdir(old.path) != os.path.isdir(new.path)
    if old.is_python != new.is_python or (is_one_a_dump and old.pass_):
        old, new = (
            each if each.is_python or os.path.isdir(each.path) else each.with_options(stage=None) for each in (old, new)
        )
    before, after = _read_both(old.read, new.read, old.is_profiled or new.is_profiled)
    return compare(before.module, after.module, ignore)


def _read_both(one: Callable[[], Export], other: Callable[[], Export], is_timed: bool) -> list[Export]:
    """A side that is timed gets the machine to itself."""
    return [one(), other()] if is_timed else in_parallel([one, other])


def diff_across_pass(target: Target, ignore: Collection[str]) -> Diff:
    """Both sides come from one compilation, since two need not agree."""
    with target.compiled_once() as once:
        before, after = once.with_options(before_pass=True).read(), once.read()
    return compare(before.module, after.module, ignore)


def diff_with_base(target: Target, revision: str, ignore: Collection[str]) -> Diff:
    if target.reference == "-":
        raise GraphtoolError("standard input has no revisions")
    with checked_out(revision, target.folder) as redirect:

        def read_base() -> Export:
            try:
                return _moved(target, redirect).read()
            except GraphtoolError as error:
                message = error.message.replace(redirect.copy + os.sep, "")
                raise GraphtoolError(
                    f"at {revision}: {message}", error.hint.replace(redirect.copy + os.sep, ""), error.trace
                ) from None

        after, before = _read_both(target.read, read_base, target.is_profiled)
    return compare(before.module, after.module, ignore)


def _moved(target: Target, redirect: Redirect) -> Target:
    def in_copy(path: str) -> str:
        relative = os.path.relpath(os.path.realpath(os.path.join(target.folder, path)), redirect.checkout)
        if relative.partition(os.sep)[0] == os.pardir:
            raise GraphtoolError(f"{path} is outside the repository")
        return os.path.normpath(os.path.join(redirect.copy, relative))

    def reference(text: str) -> str:
        place, _, name = text.rpartition(":")
        is_in_checkout = os.path.realpath(os.path.join(target.folder, place)).startswith(redirect.checkout + os.sep)
        return f"{in_copy(place)}:{name}" if place.endswith(".py") and is_in_checkout else text

    folder = in_copy(".")
    os.makedirs(folder, exist_ok=True)
    if not target.is_python:
        if not redirect.is_of_the_revision(in_copy(target.reference)):
            raise GraphtoolError(f"git does not track {target.reference}, so both sides would be the same file")
        return Target(in_copy(target.reference), target.options)
    trace = dataclasses.replace(target.options.trace, inputs=reference(target.options.trace.inputs))
    moved = Target(reference(target.reference), dataclasses.replace(target.options, trace=trace), folder)
    return moved.with_imports(redirect=redirect)


@room_to_nest()
@no_collection()
def render_diff(report: DiffReport, formats: Collection[str], options: RenderOptions) -> dict[str, bytes]:
    in_full = options.view.draw_all
    rendered = {"json": report_json(report).encode()} if "json" in formats else {}
    for format_, write in (("text", report_text), ("markdown", report_markdown)):
        rendered |= {format_: write(report, in_full).encode()} if format_ in formats else {}
    if pictures := [each for each in formats if each in DRAWN]:
        module, marks = with_changes_marked(report.comparison)
        told = report.entries if "html" in pictures else []
        view = dataclasses.replace(
            options.view,
            marks=marks,
            revision=revision_of(report),
            report=report_text(report, in_full),
            stops=tuple(Stop(entry_line(each), each.kind, spots_of(each, report)) for each in told),
            heading=caption(report),
        )
        with Renderer(pictures, dataclasses.replace(options, view=view)) as renderer:
            rendered |= renderer.render(Export(module))
    return rendered

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, output_options, taking, target_argument, with_head_start
from graphtool.cli.printing import has_colour, print_result, progress, text_width
from graphtool.commands.options import declared
from graphtool.commands.options.formats import DRAWN
from graphtool.errors import GraphtoolError

if TYPE_CHECKING:
    from graphtool.commands.targets import Target
    from graphtool.run.values.running import ValuesJob

_FORMATS = ("text", "json", *DRAWN)
_WIDEST = 140
# The graph runs as it was traced, on the CPU, and a picture is coloured by its values.
_TRACING = (*declared.TRACING, declared.WEIGHTS, declared.DEVICES)
_PICTURE = [each for each in declared.PICTURE if each.name != "color_by"]


@click.command(cls=Command, short_help="Run a graph, and say where a NaN comes from.")
@target_argument()
@click.option("--against", metavar="TARGET", help="Run this on the same inputs, and say where the two first part.")
@click.option("--explore", is_flag=True, help="Browse the graph with its values, in the terminal app.")
@output_options(_FORMATS)
@taking(*_TRACING, declared.TIMEOUT, *_PICTURE)
@debug_option
@with_head_start
def values(
    target: str, against: str | None, explore: bool, paths: tuple[str, ...], format_: str | None, **chosen: Any
) -> None:
    """Run TARGET op by op, give each line's range, and say where each NaN or infinity in a result was made.

    \b
      graphtool values model:step --inputs model:bad_batch
      graphtool values model:step --inputs model:batch --against model:step_bf16

    An input that is only a shape gets seeded values. The exit status is 1 if a result is not finite, if a NaN decides
    one, or if the two targets part.
    """
    import dataclasses

    from graphtool.analyses.values import COLOURING
    from graphtool.cli.outputs import Outputs
    from graphtool.commands.options import settings
    from graphtool.commands.rendering import Renderer
    from graphtool.commands.targets import resolve
    from graphtool.exporters.export import Export
    from graphtool.renderers.reports.values import values_json, values_text
    from graphtool.run.values.running import run_values

    if explore and (paths or format_):
        raise GraphtoolError("--explore writes nothing, so it takes no --output or --format")
    outputs = Outputs(paths, format_, _FORMATS)
    found, merged = resolve(target, chosen)
    job = _job(found)
    other = _job(resolve(against, chosen)[0], like=job) if against else None
    settings.refuse_unused(chosen, [True], outputs.has_picture)
    options = settings.render_options(merged)
    options = dataclasses.replace(options, view=dataclasses.replace(options.view, colour_by=COLOURING))
    with Renderer([each for each in outputs.formats if each in DRAWN], options) as renderer:
        with progress(f"Running {target}"):
            run = run_values(job, outputs.has_picture or explore, other)
        with progress("Drawing"):
            rendered = renderer.render(Export(run.module)) if run.module else {}
    if explore and run.module:
        from graphtool.cli.explorer.commands import Session
        from graphtool.cli.explorer.opening import open_explorer

        open_explorer(Session(Export(run.module), COLOURING), found.with_options(stage=None))
    rendered["text"] = values_text(run, found.folder).encode(errors="backslashreplace")
    rendered["json"] = values_json(run).encode()
    is_printed = not (format_ or "-" in paths) and not set(outputs.files.values()) & {"text", "json"}
    if paths or format_:
        outputs.deliver(rendered, "")
    if is_printed:
        print_result(values_text(run, found.folder, text_width(_WIDEST), has_colour(sys.stdout)))
    if run.is_alarming:
        raise click.exceptions.Exit(1)


def _job(found: "Target", like: "ValuesJob | None" = None) -> "ValuesJob":
    """The other side of a comparison takes the first's arguments, unless it is given its own."""
    import dataclasses

    from graphtool.exporters.options import ExportOptions, Hardware, StageOptions
    from graphtool.run.values.running import ValuesJob

    if not found.is_python:
        problem = f"values has to run Python code, and {found.reference} names no function"
        raise GraphtoolError(problem, "Write module:function or file.py:function.")
    # A configured target may ask for a later stage or another machine.
    stage = StageOptions(hardware=Hardware(devices=found.options.hardware.devices))
    trace = found.options.trace
    if like and not (trace.inputs or trace.shapes) and os.path.samefile(like.folder, found.folder):
        given = like.options.trace
        trace = dataclasses.replace(
            trace, inputs=given.inputs, shapes=given.shapes, statics=given.statics | trace.statics
        )
    options = ExportOptions(trace, stage, found.options.imports)
    return ValuesJob(found.reference, options, found.options.timeout, found.folder)

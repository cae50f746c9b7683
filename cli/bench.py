import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from graphtool.cli import completion
from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, paths_option, target_argument, target_options
from graphtool.cli.outputs import Outputs
from graphtool.cli.printing import has_colour, print_result, progress, text_width
from graphtool.errors import GraphtoolError
from graphtool.support import saving

if TYPE_CHECKING:
    from graphtool.run.bench.contestant import Entrant

_REFUSED = ("stage", "module", "max_input_size", "pass_", "chip", "profile")
_OWN_HELP = {
    "timeout": "For each engine to compile and make its first call (default 30), and for importing.",
    "platform": "Run on cpu (default), cuda, rocm or tpu.",
}


def _engines() -> tuple[str, ...]:
    from graphtool.run.bench.engines.records import ENGINES

    return ENGINES


@click.command(cls=Command, short_help="Time tracing, compiling and calling.")
@target_argument("targets", nargs=-1, required=True, metavar="TARGET...")
@click.option(
    "--engine",
    "engines",
    multiple=True,
    metavar="NAME",
    shell_complete=completion.one_of(_engines),
    help="jax-jit, jax-eager, autograph, numpy or numba. Repeatable. Default: the first two.",
)
@click.option("--sweep", metavar="NAME=SIZE,...", help="Time at each value of a symbolic size, as in n=1024,65536.")
@click.option("--sync-dispatch", is_flag=True, help="Turn JAX's asynchronous dispatch on the CPU off.")
@paths_option("Write here; .svg plots a sweep.")
@click.option("-f", "--format", "format_", type=click.Choice(["text", "json"]), help="Default: by suffix, else text.")
@target_options
@debug_option
def bench(
    targets: tuple[str, ...],
    engines: tuple[str, ...],
    sweep: str | None,
    sync_dispatch: bool,
    paths: tuple[str, ...],
    format_: str | None,
    **chosen: Any,
) -> int:
    """Time each TARGET on each engine, and check that the engines give the same values.

    \b
      graphtool bench model:predict --shape 'f32[8,64]'
      graphtool bench model:total --shape 'f32[n]' --sweep n=1024,65536,1048576 \\
          --engine jax-jit --engine numpy -o sweep.svg

    The exit status is 1 if a target's engines disagree, and 2 if none could run anything.
    """
    from graphtool.commands.options import settings
    from graphtool.renderers.reports.sweep_plot import sweep_svg
    from graphtool.renderers.reports.timings import timings_json, timings_text
    from graphtool.run.bench.rounds import chosen_engines, parse_sweep, run_bench

    entries = [_entry(target, chosen) for target in dict.fromkeys(targets)]
    names, sizes = chosen_engines(engines), None if sweep is None else parse_sweep(sweep)
    settings.refuse(chosen, _REFUSED, "does not apply to bench, which runs Python code on each --engine")
    if not {"jax-jit", "autograph"} & set(names):
        settings.refuse(chosen, ["simplify", "autograph"], "applies to the engines jax-jit and autograph")
    if sync_dispatch and any(each.options.stage.hardware.platform != "cpu" for each in entries):
        raise GraphtoolError("--sync-dispatch applies to --platform cpu")
    plots = [path for path in paths if path.lower().endswith(".svg")]
    if plots and not (sizes and len(sizes.sizes) > 1):
        raise GraphtoolError(f"{plots[0]} would plot a sweep", "Add two sizes or more, as in --sweep n=1024,65536.")
    for path in paths:
        is_file = path != "-" and not saving.is_stream(path)
        if is_file and not format_ and not path.lower().endswith((".txt", ".json", ".svg")):
            raise GraphtoolError(f"the suffix of {path} names no format", "Use .txt, .json or .svg, or give --format.")
    saving.require_writable(plots)
    outputs = Outputs([path for path in paths if path not in plots], format_, ["text", "json", "svg"])
    with progress(f"Timing {', '.join(targets)}"):
        report = run_bench(entries, names, sizes, sync_dispatch)
    rendered = {"json": timings_json(report), "text": timings_text(report)}
    files = {path: rendered[each] for path, each in outputs.files.items()}
    files |= {path: sweep_svg(report) for path in plots if report.timed}
    saving.save({path: content.encode() for path, content in files.items()})
    if "-" in paths or not outputs.files:
        width = text_width()
        print_result(rendered["json"] if format_ == "json" else timings_text(report, width, has_colour(sys.stdout)))
    if not report.timed:
        raise GraphtoolError("no engine could run, so nothing was timed", "Each row says why.")
    return 0 if all(row.matches for row in report.timed) else 1


def _entry(target: str, chosen: Mapping[str, Any]) -> "Entrant":
    from graphtool.commands.targets import resolve
    from graphtool.run.bench.contestant import ENGINE_SECONDS, Entrant

    resolved, applying = resolve(target, chosen)
    if not resolved.is_python:
        problem = f"bench has to run Python code, and {resolved.reference} names no function"
        raise GraphtoolError(problem, "Write module:function or file.py:function. For a saved graph, try `stats`.")
    options = resolved.options
    limit = applying.get("timeout") or ENGINE_SECONDS
    return Entrant(target, resolved.reference, resolved.as_traced(), resolved.folder, options.timeout, limit)


for _option in bench.params:
    if isinstance(_option, click.Option):
        _option.hidden = _option.name in _REFUSED
        _option.help = _OWN_HELP.get(_option.name or "", _option.help)

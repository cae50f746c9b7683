from typing import Any

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, taking, target_argument, target_options
from graphtool.cli.printing import progress
from graphtool.commands.options.declared import COLOUR_BY

# XLA's names for platforms, as interactive_graphviz takes them.
_PLATFORMS = {"host": "cpu", "gpu": "cuda"}


@click.command(cls=Command, short_help="Browse a graph in the terminal.")
@target_argument("target", required=False)
@click.option("--plain", is_flag=True, help="Give a prompt instead of the app, as piped input does.")
@click.option("--browser", metavar="COMMAND", help="What opens pictures.")
@click.option(
    *("--hlo_text", "--text_hlo", "--hlo_proto", "--hlo_module_proto", "--hlo_snapshot", "file"),
    metavar="FILE",
    help="The target, as interactive_graphviz takes it.",
)
@target_options
@taking(COLOUR_BY)
@debug_option
def explore(target: str | None, file: str | None, plain: bool, browser: str | None, **chosen: Any) -> None:
    """Browse TARGET's computations and ops. In the app `?` lists the keys, and at the prompt `help` the commands.

    With --platform, a file is compiled first.
    """
    from graphtool.cli.explorer.commands import Session
    from graphtool.cli.explorer.opening import open_explorer
    from graphtool.commands.options import settings
    from graphtool.commands.targets import resolve

    if (target is None) == (file is None):
        raise click.UsageError("give one TARGET")
    if target == "-":
        raise click.UsageError("standard input is for the commands, so give the graph as a file")
    if platform := (chosen["platform"] or "").lower():
        chosen["platform"] = _PLATFORMS.get(platform, platform)
    found, _ = resolve(target or file or "", chosen)
    if platform and not (found.is_python or found.options.stage):
        chosen["stage"] = "optimized"
        found = found.with_options(stage="optimized")
    settings.refuse_unused(chosen, [found.is_python], has_picture=True)
    colour_by = settings.render_options({"color_by": chosen["color_by"]}).view.colour_by
    with progress(f"Reading {found.reference}"):
        export = found.read(keep_native=True)
    open_explorer(Session(export, colour_by), found, browser, plain)

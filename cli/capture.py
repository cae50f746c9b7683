import warnings

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, text_or_json_option
from graphtool.cli.printing import print_result
from graphtool.errors import GraphtoolWarning, did_you_mean


@click.command(
    cls=Command,
    short_help="Run a script, and save each graph that it compiles.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("script", type=click.Path(readable=False))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module's name, as for python -m.")
@click.option("-o", "--output", "folder", default="captured", metavar="DIR", help="Save here (default captured).")
@click.option("--stop-after", default="", metavar="GLOB", help="Interrupt the script once this is compiled.")
@text_or_json_option
@debug_option
def capture(
    script: str, arguments: tuple[str, ...], is_module: bool, folder: str, stop_after: str, format_: str
) -> None:
    """Run SCRIPT as it is, save each program that it compiles, and say why any was compiled again.

    All that follows SCRIPT is its own. DIR is then a target:

    \b
      graphtool capture --stop-after train_step train.py --lr 0.1
      graphtool export captured --module train_step -o model.svg
    """
    from graphtool.commands import capturing
    from graphtool.renderers.reports.capture import capture_json, capture_text

    run, cause = capturing.capture(script, is_module, arguments, folder, stop_after)
    if format_ == "json":
        print_result(capture_json(run))
    elif run.programs or run.eager or not cause:
        print_result(capture_text(run, folder), "table")
    if cause:
        raise cause
    if stop_after and not run.was_stopped:
        hint = did_you_mean(stop_after, [each.name for each in run.programs])
        warnings.warn(f"no program's name matched {stop_after}. {hint}".strip(), GraphtoolWarning, stacklevel=1)

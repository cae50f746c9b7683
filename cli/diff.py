from typing import Any

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, output_options, picture_options, taking, target_argument, target_options
from graphtool.cli.printing import progress
from graphtool.commands.options.declared import IGNORE
from graphtool.commands.options.formats import REPORT_FORMATS


@click.command(cls=Command, short_help="Say what changed between two graphs.")
@target_argument("old")
@target_argument("new", required=False)
@click.option("--base", metavar="REV", help="Compare the one target with itself at a git revision.")
@taking(IGNORE)
@output_options(REPORT_FORMATS)
@target_options
@picture_options
@debug_option
def diff(
    old: str, new: str | None, base: str | None, paths: tuple[str, ...], format_: str | None, **chosen: Any
) -> int:
    """Say what was added, removed, changed or rewired. The exit status is 1 if anything was.

    \b
      graphtool diff graphs/predict.graph model:predict --shape 'f32[8]'
      graphtool diff model:predict --base main --shape 'f32[8]' -o changes.svg
      graphtool diff model:predict --pass algsimp --shape 'f32[8]'

    With one target and --pass, it says what that pass of XLA's did.
    The report speaks of modules and functions. --all lists each op.
    """
    from graphtool.cli.outputs import Outputs
    from graphtool.commands import diffing
    from graphtool.commands.options import settings
    from graphtool.commands.targets import resolve
    from graphtool.compare.report.summary import DiffReport

    usage = click.UsageError("give OLD and NEW, or one target and --base REV or --pass NAME")
    if new is not None and base is not None:
        raise usage
    outputs = Outputs(paths, format_, REPORT_FORMATS)
    before, of_old = resolve(old, chosen)
    after, merged = resolve(new or old, chosen)
    if new is None and base is None and not after.pass_:
        raise usage
    settings.refuse_unused(chosen | {"all": None}, [before.is_python, after.is_python], outputs.has_picture)
    ignore, options = settings.ignored(merged) | settings.ignored(of_old), settings.render_options(merged)
    with progress("Comparing"):
        if new is not None:
            comparison = diffing.diff_targets(before, after, ignore)
        elif base is not None:
            comparison = diffing.diff_with_base(after, base, ignore)
        else:
            comparison = diffing.diff_across_pass(after, ignore)
        rendered = diffing.render_diff(DiffReport(comparison), outputs.formats, options)
    outputs.deliver(rendered, "report")
    return 0 if comparison.same else 1

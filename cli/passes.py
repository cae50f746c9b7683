from typing import Any

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, target_argument, target_options, text_or_json_option, with_head_start
from graphtool.cli.printing import print_result, progress
from graphtool.errors import GraphtoolError


@click.command(cls=Command, short_help="List the XLA passes that changed a program.")
@target_argument()
@click.option("--focus", metavar="NODE|FILE:LINE", help="Say what each pass did to these ops.")
@text_or_json_option
@target_options
@debug_option
@with_head_start
def passes(target: str, focus: str | None, format_: str, **chosen: Any) -> None:
    """List the XLA passes that changed TARGET, with how many instructions each added, removed and changed.

    \b
      graphtool passes model:predict --shape 'f32[8,64]'
      graphtool passes model:predict --shape 'f32[8,64]' --focus model.py:12

    TARGET is a function, a StableHLO file, or a folder that XLA wrote with both of these in XLA_FLAGS:

    \b
    --xla_dump_to=DIR
    --xla_dump_hlo_pass_re=.*

    Other commands take each name as --pass NAME. Here that, or --stage hlo, says in which module --focus
    names an op.
    """
    from graphtool.commands.options import settings
    from graphtool.commands.pass_history import follow, list_passes
    from graphtool.commands.targets import resolve
    from graphtool.renderers.reports import passes as report

    found, _ = resolve(target, chosen)
    settings.refuse_unused(chosen | {"stage": "optimized"}, [found.is_python])
    if chosen["stage"] not in (None, "optimized", "hlo" if focus else None):
        raise GraphtoolError(f"--stage {chosen['stage']} does not apply to XLA's passes", "Leave it out.")
    if not focus and chosen["pass_"]:
        raise GraphtoolError("here --pass needs --focus", "`graphtool diff TARGET --pass NAME` says what one pass did.")
    with progress(f"{'Reading' if found.is_dump else 'Compiling'} {target}"):
        if focus:
            text = (report.history_json if format_ == "json" else report.history_text)(follow(found, focus))
        else:
            text = (report.passes_json if format_ == "json" else report.passes_text)(list_passes(found))
    print_result(text, "table" if format_ == "text" else "")

from typing import Any

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, target_argument, target_options, text_or_json_option, with_head_start
from graphtool.cli.printing import print_result, progress


@click.command("list", cls=Command, short_help="List a graph's computations, or a dump's modules.")
@target_argument()
@text_or_json_option
@target_options
@debug_option
@with_head_start
def list_(target: str, format_: str, **chosen: Any) -> None:
    """List TARGET's computations, with their roles, signatures, sizes and callers.

    For a dump directory, or a file that holds several modules, list the programs; --module picks one.
    A profile's come with their times, the longest first.
    """
    from graphtool.commands.options import settings
    from graphtool.commands.targets import resolve
    from graphtool.renderers.reports import listing

    resolved, _ = resolve(target, chosen)
    settings.refuse_unused(chosen, [resolved.is_python])
    with progress(f"Reading {target}"):
        found = resolved.read_or_list()
    if isinstance(found, list):
        text = listing.list_modules(found, format_)
    else:
        text = listing.list_computations(found.module, format_)
    print_result(text, "table" if format_ == "text" else "")

from typing import Any

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, taking, target_argument, with_head_start
from graphtool.cli.printing import print_result, progress
from graphtool.commands.options.declared import FRAMEWORK, TIMEOUT


@click.command("to-code", cls=Command, short_help="Print the source that --autograph runs.")
@target_argument()
@taking(FRAMEWORK, TIMEOUT)
@debug_option
@with_head_start
def to_code(target: str, **chosen: Any) -> None:
    """Print TARGET's source, and that of its helpers, with control flow converted as --autograph converts it."""
    from graphtool.commands.targets import resolve

    found, _ = resolve(target, chosen)
    with progress(f"Converting {target}"):
        source = found.converted_source()
    print_result(source, "python")

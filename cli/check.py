import os

import click

from graphtool.cli import completion
from graphtool.cli.help import Command
from graphtool.cli.options import debug_option
from graphtool.cli.printing import print_error, print_result, progress
from graphtool.errors import GraphtoolError


@click.command(cls=Command, short_help="Hold snapshots, pictures and budgets against the code.")
@click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=completion.configured)
@click.option("--update", is_flag=True, help="Write the outputs that are missing or stale.")
@debug_option
def check(names: tuple[str, ...], update: bool) -> int:
    """Check the outputs of the targets in pyproject.toml or graphtool.toml, or of those named.

    The exit status is 1 if one is missing or stale, or a budget is broken. Nothing is written without --update.
    """
    from graphtool.commands import check_report, checking

    with progress("Checking"):
        outcomes = checking.check(names, update)
    errors = [(each.name, each.error) for each in outcomes if each.error]
    for name, error in errors:
        print_error(GraphtoolError(f"{name}: {error.message}", error.hint, error.trace))
    print_result(check_report.as_text(outcomes, update), "report")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        if not update:
            print_result("".join(check_report.annotations(outcomes, os.environ.get("GITHUB_WORKSPACE") or ".")))
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                with open(path, "a", encoding="utf-8") as summary:
                    summary.write(check_report.as_markdown(outcomes, update))
            except OSError as error:
                click.echo(f"Note: cannot write the step summary: {error}", err=True)
    is_stale = bool(check_report.stale(outcomes)) and not update
    return 2 if errors else int(is_stale or any(each.breaches for each in outcomes))

"""The `graphtool` command, and its exit status."""

import importlib
from collections import ChainMap, UserDict
from typing import Any

import click

from graphtool.cli import completion
from graphtool.cli.help import CommandGroup
from graphtool.cli.printing import plain_warnings, print_error
from graphtool.errors import GraphtoolError, unexpected
from graphtool.support import files_read
from graphtool.support.nesting import room_to_nest
from graphtool.support.version import VERSION

_ERROR, _INTERRUPTED = 2, 130
_COMMANDS = {
    "See a graph": {
        "export": "export.export",
        "capture": "capture.capture",
        "explore": "explore.explore",
        "list": "listing.list_",
    },
    "Find what changed": {"diff": "diff.diff", "check": "check.check"},
    "Find where the memory, the time or a NaN comes from": {
        "stats": "stats.stats",
        "values": "values.values",
        "passes": "passes.passes",
        "bench": "bench.bench",
    },
    "Understand tracing": {"explain": "explain.explain", "to-code": "to_code.to_code"},
}


class _Commands(UserDict[str, Any]):
    """Each is imported when it is asked for, so that no command makes another start later."""

    def __getitem__(self, name: str) -> Any:
        module, _, function = self.data[name].partition(".")
        return getattr(importlib.import_module(f"graphtool.cli.{module}"), function)


@click.group(
    cls=CommandGroup,
    commands=_Commands(ChainMap(*_COMMANDS.values())),
    sections={title: list(names) for title, names in _COMMANDS.items()},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="graphtool")
@click.option("--debug", is_flag=True, expose_value=False, hidden=True)
def graphtool() -> None:
    """See what JAX traced, as text, data or a picture.

    \b
      graphtool export model:predict --shape 'f32[8,64]' -o predict.svg
      graphtool export module_0001.after_optimizations.txt -o module.svg
    """


@room_to_nest()
@plain_warnings()
def run_command() -> int:
    """Do what `sys.argv` says, and give the exit status."""
    completion.rejoin_words()
    try:
        with files_read.recording():
            status = graphtool.main(prog_name="graphtool", standalone_mode=False)
    except (click.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except click.ClickException as error:
        error.show()
        status = _ERROR
    except GraphtoolError as error:
        print_error(error)
        status = _ERROR
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            return _INTERRUPTED  # importing an extension or making a class wraps it
        # Left alone it would exit with 1, which a CI job takes for a difference.
        print_error(unexpected(error))
        status = _ERROR
    return status or 0

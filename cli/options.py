"""The options that several commands share, as click takes them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from graphtool.cli import completion
from graphtool.commands.options import declared

_Command = TypeVar("_Command", bound=Callable[..., Any])


class _Declared(click.Option):
    """`settings` checks the value, for the command line, the configuration and the Python API alike."""

    def __init__(self, names: Sequence[str], option: declared.Option) -> None:
        self.declared = option
        how: dict[str, Any] = {"is_flag": True}
        if option.type.word is not bool:
            how = {"type": option.type.word, "multiple": option.type.words is None, "nargs": option.type.words or 1}
        if option.choices or option is declared.INPUTS:
            how["shell_complete"] = completion.one_of(option.listed) if option.choices else completion.targets
        super().__init__(names, help=option.help, **how)

    def make_metavar(self, ctx: click.Context) -> str:
        return self.declared.metavar or "|".join(self.declared.listed())


def _together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def taking(*options: declared.Option) -> Callable[[_Command], _Command]:
    return _together(
        *(
            click.option(*filter(None, (each.short, each.flag, each.name)), cls=_Declared, option=each)
            for each in options
        )
    )


def paths_option(help_: str) -> Callable[[_Command], _Command]:
    path = click.Path(readable=False)
    return click.option("-o", "--output", "paths", multiple=True, metavar="FILE", type=path, help=help_)


def output_options(formats: Sequence[str]) -> Callable[[_Command], _Command]:
    named = f"{', '.join(formats)}. Default: by the suffix of -o, else text."
    return _together(
        paths_option("Write here. Repeatable."),
        click.option("-f", "--format", "format_", type=click.Choice(formats), metavar="NAME", help=named),
    )


def target_argument(name: str = "target", **settings: Any) -> Callable[[_Command], _Command]:
    return click.argument(name, shell_complete=completion.targets, **settings)


def with_head_start(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that reads its one `target`."""

    @functools.wraps(command)
    def started(target: str, **chosen: Any) -> None:
        from graphtool.exporters.python.head_start import head_start

        with head_start(target):
            command(target, **chosen)

    return started


target_options = taking(*declared.TARGET)
picture_options = taking(*declared.PICTURE)
text_or_json_option = click.option(
    "-f", "--format", "format_", type=click.Choice(["text", "json"]), default="text", help="Default: text."
)
debug_option = click.option("--debug", is_flag=True, expose_value=False, help="Show an error's traceback.")

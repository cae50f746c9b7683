"""Which of the things that a block can reach its code names, itself or through the functions that it names."""

import re
from collections.abc import Iterable
from types import FunctionType

from graphtool.usercode.definitions import codes_in
from graphtool.usercode.reach import DEFAULTS, names_in

_IMPLICIT = re.compile(r"__(?!init__|post_init__)\w+__")


class NameUsage:
    def __init__(self, roots: Iterable[str], functions: Iterable[tuple[str, FunctionType]]) -> None:
        """`roots` are the labels that the walk starts from, and `functions` the user's, under theirs."""
        self.mentioned = {*roots, _last_name(DEFAULTS)}
        self._used: list[FunctionType] = []
        pending = {function: label for label, function in functions}
        while found := [each for each, label in pending.items() if self.names(label) or self.names(each.__name__)]:
            self._used += found
            for function in found:
                del pending[function]
                self.mentioned.update(names_in(function.__code__), function.__code__.co_freevars)
        constants = (each for used in self._used for code in codes_in(used.__code__) for each in code.co_consts)
        self.strings = {each for each in constants if isinstance(each, str)}

    def names(self, label: str) -> bool:
        name = _last_name(label)
        return name in self.mentioned or bool(_IMPLICIT.fullmatch(name))


def _last_name(label: str) -> str:
    names = re.findall(r"\w+", re.sub(r"\[.*?\]", "", label))
    return names[-1] if names else ""

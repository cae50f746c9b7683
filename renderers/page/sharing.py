"""What many of a page's items have in common, such as a line of text or a look, stands once under an index."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from graphtool.errors import shorten
from graphtool.ir.syntax import printable
from graphtool.renderers.picture import style as looks
from graphtool.views.model import Emphasis, Line


class _Typeface(NamedTuple):
    colour: str
    points: float
    bold: bool


class _SharedFact(NamedTuple):
    key: str
    value: str


class Shared:
    def __init__(self) -> None:
        self._numbers: dict[tuple[type, Hashable], int] = {}
        self._lines: dict[tuple[Line, float, bool], int] = {}
        self._facts: dict[tuple[str, str], int] = {}

    def __call__(self, value: Hashable) -> int:
        # Named tuples of two kinds can be equal.
        return self._numbers.setdefault((type(value), value), len(self._numbers))

    def line(self, line: Line, points: float, is_faded: bool = False) -> int:
        """Its runs, each a text and the index of its type."""
        if (number := self._lines.get((line, points, is_faded))) is None:
            runs = [
                (
                    text,
                    self(
                        _Typeface(
                            looks.text_colour(each, is_faded), looks.text_points(each, points), each == Emphasis.STRONG
                        )
                    ),
                )
                for text, each in line
            ]
            number = self._lines[line, points, is_faded] = self(tuple(runs))
        return number

    def facts(self, facts: Iterable[tuple[str, str]]) -> list[int]:
        numbers = []
        for fact in facts:
            if fact[1]:
                if fact not in self._facts:
                    self._facts[fact] = self(_SharedFact(printable(fact[0]), shorten(printable(fact[1]), 300)))
                numbers.append(self._facts[fact])
        return numbers

    def as_json(self) -> list[Any]:
        return [_with_named_fields(value) for _, value in self._numbers]


def _with_named_fields(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {key: _with_named_fields(each) for key, each in value._asdict().items()}
    return list(map(_with_named_fields, value)) if isinstance(value, tuple) else value

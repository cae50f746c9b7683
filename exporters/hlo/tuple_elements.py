"""Write out the `get-tuple-element` that an operand such as `%x#1` or `%x#1#0` stands for."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from graphtool.errors import count, shorten
from graphtool.support import brackets
from graphtool.support.brackets import STRING
from graphtool.support.unique_names import UniqueNames

INDICES = r"(?:\s*+#\d{1,9}+)*+"
_DEFINED = re.compile(r"(?<![\w.\-])([\w.\-]++)\s*+=")
_REFERENCE = re.compile(rf"{STRING}|(?<![\w.\-])[\w.\-]++(?=\s*+#){INDICES}", re.S)


class Element(NamedTuple):
    name: str
    shape: str
    source: str
    position: int

    def __str__(self) -> str:
        return f"%{self.name} = {self.shape} get-tuple-element(%{self.source}), index={self.position}"


class TupleElements:
    """Like XLA's parser, this makes one instruction for each element in use, and calls `x#1` `x_1`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._names: dict[str, str] = {}
        self._shapes: dict[str, list[str]] = {}
        self._pending: list[Element] = []
        self._edits: list[tuple[int, int, str]] = []

    @cached_property
    def _unique(self) -> UniqueNames:
        unique = UniqueNames()
        unique.taken.update(_DEFINED.findall(self._text))
        return unique

    @property
    def is_used(self) -> bool:
        return bool(self._edits)

    def start_computation(self) -> None:
        self._names = {}

    def name_of(self, reference: str, shapes: dict[str, str]) -> str:
        """`shapes` has the computation's instructions so far, and gains the new ones. Raises ValueError."""
        path, *indices = "".join(reference.split()).split("#")
        name = path
        for index in indices:
            path += f"#{index}"
            if path not in self._names:
                shape = self._shape_of(name, int(index), shapes)
                self._names[path] = made = self._unique.take(f"{name}_{index}")
                shapes[made] = shape
                self._pending.append(Element(made, shape, name, int(index)))
            name = self._names[path]
        return name

    def _shape_of(self, name: str, position: int, shapes: Mapping[str, str]) -> str:
        if name not in shapes:
            raise ValueError(f"{name} is not defined before its element {position} is used")
        shape = shapes[name]
        if not shape.startswith("("):
            raise ValueError(f"{name} has no element {position}: it is {shorten(shape)}, not a tuple")
        if shape not in self._shapes:
            self._shapes[shape] = brackets.split(shape[1:-1])
        elements = self._shapes[shape]
        if position >= len(elements):
            raise ValueError(f"{name} has no element {position}: it has {count(len(elements), 'element')}")
        return elements[position]

    def needed_by(self, start: int, end: int) -> list[Element]:
        """The new elements of the instruction that lies between these places in the text."""
        needed, self._pending = self._pending, []
        instruction = _REFERENCE.sub(
            lambda found: self._names.get("".join(found[0].split()), found[0]), self._text[start:end]
        )
        self._edits.append((start, end, "".join([*(f"\n  {each}" for each in needed), instruction])))
        return needed

    def text_in_full(self, end: int) -> str:
        """The module's text as any version of XLA reads it."""
        return "".join(self._pieces(end))

    def _pieces(self, end: int) -> Iterator[str]:
        position = 0
        for start, stop, replacement in self._edits:
            yield self._text[position:start]
            yield replacement
            position = stop
        yield self._text[position:end]

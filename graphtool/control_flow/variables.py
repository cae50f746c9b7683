"""Read and write any place that holds one value."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import CellType
from typing import Any

from graphtool.usercode.reach import attributes_of, contents_of

MISSING: Any = object()
ATTRIBUTE, ITEM, CELL = "attribute", "item", "cell"


@dataclass(frozen=True)
class Variable:
    """Anywhere that holds one value: a local, a global, an attribute, or an entry of a dict or a list."""

    identity: int
    kind: str
    key: Any
    holder: Any = field(compare=False)
    label: str = field(compare=False)

    @classmethod
    def of_cell(cls, cell: CellType, label: str) -> "Variable":
        return cls(id(cell), CELL, None, cell, label)

    @property
    def is_local(self) -> bool:
        return self.kind == CELL

    def get(self) -> Any:
        if self.kind == ITEM and isinstance(self.holder, list):
            return self.holder[self.key]
        return entries(self.holder, self.kind).get(self.key, MISSING)

    def set(self, value: Any) -> None:
        if value is MISSING and self.get() is MISSING:
            return
        # Past any `__setattr__` of the class, which has already had its say.
        base: Any = type if isinstance(self.holder, type) else object
        name = "cell_contents" if self.is_local else self.key
        if self.kind == ITEM and value is MISSING:
            del self.holder[self.key]
        elif self.kind == ITEM:
            self.holder[self.key] = value
        elif value is MISSING:
            base.__delattr__(self.holder, name)
        else:
            base.__setattr__(self.holder, name, value)


def entries(holder: Any, kind: str) -> Mapping[Any, Any]:
    if kind == CELL:
        return dict.fromkeys([None] * len(held := contents_of(holder)), *held)
    if kind == ATTRIBUTE:
        return attributes_of(holder)
    return dict(enumerate(holder)) if isinstance(holder, list) else holder


@contextlib.contextmanager
def holding(values: Mapping[Variable, Any]) -> Iterator[None]:
    before = {variable: variable.get() for variable in values}
    try:
        for variable, value in values.items():
            variable.set(value)
        yield
    finally:
        for variable, value in before.items():
            variable.set(value)

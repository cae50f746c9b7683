"""What is known of a traced value that would be a Python number."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

_MAX_VALUES = 16
_EDGE = _MAX_VALUES // 4


@dataclass(frozen=True)
class PossibleValues:
    values: tuple[Any, ...] = ()
    """Some that it may have, in order. Of many, the extremes and those nearest to zero."""
    is_bounded: bool = False
    """None lies beyond these."""
    is_complete: bool = False
    """None lies between them either."""
    is_tested: bool = False
    """The user's code has compared it, and so may avoid a value that would raise."""
    may_be_array: bool = False
    """On some paths plain Python has one of JAX's arrays here."""

    @classmethod
    def of(cls, values: Iterable[Any]) -> "PossibleValues":
        return cls(is_bounded=True, is_complete=True).having(values)

    def having(self, values: Iterable[Any]) -> "PossibleValues":
        if isinstance(values, range) and len(values) > _MAX_VALUES:
            zero = max(0, -values.start // values.step - _EDGE)
            values = [*values[:_MAX_VALUES], *values[zero : zero + 2 * _EDGE], *values[-_EDGE:]]
        ordered = sorted({each for each in values if each == each})
        if len(ordered) <= _MAX_VALUES:
            return replace(self, values=tuple(ordered))
        kept = {*ordered[:_EDGE], *sorted(ordered, key=abs)[: 2 * _EDGE], *ordered[-_EDGE:]}
        return replace(self, values=tuple(sorted(kept)), is_complete=False)

    def union(self, other: "PossibleValues") -> "PossibleValues":
        return PossibleValues(
            is_bounded=self.is_bounded and other.is_bounded,
            is_complete=self.is_complete and other.is_complete,
            is_tested=self.is_tested or other.is_tested,
            may_be_array=self.may_be_array or other.may_be_array,
        ).having(self.values + other.values)

    def unbounded(self) -> "PossibleValues":
        return replace(self, is_bounded=False, is_complete=False)

    @property
    def largest(self) -> Any:
        return max(map(abs, self.values), default=0)


ARRAY = PossibleValues(may_be_array=True)
FLAG = PossibleValues.of([False, True])

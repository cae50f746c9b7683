"""Values as the inliner holds them: a tuple is a list of its elements, where those are known."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from graphtool.ir import Literal, Value
from graphtool.ir.types import tuple_elements
from graphtool.program.flow import Op, Wire

Nested: TypeAlias = "Wire | Literal | list[Nested]"


def leaves_in(value: Nested) -> Iterator[Wire | Literal]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        else:
            yield value


def spread(value: Nested) -> Nested:
    """An op's result that is a tuple, as a list of its elements."""
    if isinstance(value, list):
        return [spread(element) for element in value]
    if isinstance(value, Wire) and (elements := tuple_elements(value.type)) is not None:
        return [spread(value.element(index, element)) for index, element in enumerate(elements)]
    return value


def results_of(op: Op, results: Sequence[Value]) -> list[Nested]:
    if len(results) == 1:
        return [Wire(op, results[0].type)]
    return [Wire(op, result.type, (number,)) for number, result in enumerate(results)]


def shaped_like(value: Nested, leaves: Iterator[Wire | Literal]) -> Nested:
    return [shaped_like(element, leaves) for element in value] if isinstance(value, list) else next(leaves, value)

"""Apply an op's cost rule to its types."""

from graphtool.ir import Attributes
from graphtool.ir.dialects.facts import NOTHING, Cost, Facts, Operation, Trait
from graphtool.ir.types import bytes_of, dimensions_of, element_of, leaves_of, tuple_elements

_HANDLE = "variant[]"
"""TensorFlow's pointer to a list of arrays."""


def cost_of(
    facts: Facts, attributes: Attributes, operands: tuple[str, ...], results: tuple[str, ...], inner: tuple[Cost, ...]
) -> Cost | None:
    """None where there is no rule, or a size is not known."""
    if facts.has(Trait.FREE) or (facts.name == "convert" and operands == results):
        return NOTHING
    if facts.traits:
        results = tuple([outcome(facts, each) for each in results])
    if facts.has(Trait.TAKES_AXES) and operands and bytes_of(operands[-1]) is None:
        operands = operands[:-1]
    read, written = (
        [leaf for each in types for leaf in leaves_of(each) if leaf != _HANDLE] for types in (operands, results)
    )
    sizes = [size for each in (*read, *written) if (size := bytes_of(each)) is not None]
    is_declared = facts.has(Trait.DECLARES)
    if not facts.cost or (len(sizes) < len(read) + len(written) and not is_declared):
        return None
    try:
        inputs, outputs = ([dimensions_of(each) or () for each in types] for types in (read, written))
        cost = facts.cost(Operation(attributes, inputs, outputs, inner))
        if is_declared:
            return cost
        return cost._replace(bytes=_bytes_moved(facts, sizes[: len(read)], sizes[len(read) :]))
    except (ValueError, IndexError, TypeError, ZeroDivisionError):  # a file's attributes do not fit its types
        return None


def outcome(facts: Facts, type_: str) -> str:
    """The part of a result that the op is there to make: not a workspace, nor an asynchronous op's state."""
    elements = tuple_elements(type_) or ()
    if len(elements) < 2:
        return type_
    # An all-reduce's own start holds only its results, unless it is written as any other start is.
    if facts.has(Trait.ASYNC_START) and (facts.name != "all_reduce" or elements[0].startswith("(")):
        return elements[1]
    if facts.has(Trait.WORKSPACE) and element_of(elements[-1]) in ("i8", "u8") and "," not in elements[-1]:
        return elements[0] if len(elements) == 2 else f"({', '.join(elements[:-1])})"
    return type_


def _bytes_moved(facts: Facts, read: list[int], written: list[int]) -> int:
    """An op that picks or updates a part of an array touches only that part."""
    if facts.has(Trait.PICKS):
        return 2 * sum(written) + sum(read[1:2])
    if facts.has(Trait.UPDATES):
        return 2 * read[1] + sum(read[2:3])
    if facts.has(Trait.SCATTERS):
        return 3 * sum(read[len(written) + 1 :]) + read[len(written)]
    return sum(read) + sum(written)

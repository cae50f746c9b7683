"""A `scan` or a `while`, in the terms that they share."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from graphtool.exporters import private
from graphtool.run.values.plan import Body, PlannedOp

_T = TypeVar("_T")


class Loop(NamedTuple):
    condition: Body | None
    body: Body
    ends: tuple[int, int, int]
    """Among the operands, those of the condition's constants, of the body's, and of the carry."""
    length: int | None = None
    is_reversed: bool = False

    @classmethod
    def of(cls, step: PlannedOp) -> "Loop":
        params = step.equation.params
        if step.op == "scan":
            constants, carried = private.scan_sections(params)
            return cls(None, step.bodies[0], (0, constants, constants + carried), params["length"], params["reverse"])
        first = params["cond_nconsts"]
        return cls(step.bodies[0], step.bodies[1], (first, first + params["body_nconsts"], len(step.equation.invars)))

    def split(self, operands: Sequence[_T]) -> tuple[list[_T], list[_T], list[_T], list[_T]]:
        """The condition's constants, the body's, the carry, and the arrays that give a row to each trip."""
        one, two, three = self.ends
        return list(operands[:one]), list(operands[one:two]), list(operands[two:three]), list(operands[three:])

    def row(self, trip: int) -> int:
        return (self.length or 0) - 1 - trip if self.is_reversed else trip

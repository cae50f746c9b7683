"""A module between two of XLA's passes, by its instructions' own names, and with a view through its fusions."""

from collections.abc import Sequence
from typing import NamedTuple

from graphtool.exporters.hlo.inventory import Instruction, Inventory, read_instruction
from graphtool.exporters.hlo.metadata import MetadataOrigins
from graphtool.ir import NO_ORIGIN, Origin
from graphtool.limits import MAX_NESTING
from graphtool.support.reachability import reachable
from graphtool.usercode.frames import FrameMaker


class Source(NamedTuple):
    """The op that computes a value."""

    instruction: Instruction
    calls: tuple[Instruction, ...] = ()
    """Those that were entered to reach it, outermost first."""
    element: tuple[int, ...] = ()


class PassState:
    def __init__(self, inventory: Inventory, frames: FrameMaker, earlier: "PassState | None" = None) -> None:
        """A line that is as it was in `earlier` gives the very same `Instruction`."""
        self.instructions: dict[str, Instruction] = {}
        self.home: dict[str, str] = {}
        self.roots: dict[str, str] = {}
        self.entry = ""
        self._read: dict[str, Instruction] = {}
        known = earlier._read if earlier else {}
        self._bodies: dict[str, list[Instruction]] = {}
        for computation, is_entry, lines in inventory.computations():
            self.entry = computation if is_entry else self.entry
            read = {line: each for line in lines if (each := known.get(line) or read_instruction(line))}
            self._bodies[computation] = list(read.values())
            self._read |= read
        # An op is gone once nothing calls its computation, though only a later pass may clear that away.
        called = self._called([self.entry])
        for computation, body in self._bodies.items():
            if computation in called:
                for instruction in body:
                    self.instructions[instruction.name], self.home[instruction.name] = instruction, computation
                    if instruction.is_root:
                        self.roots[computation] = instruction.name
        self._fusions = {
            each.callees[0]: each for each in self.instructions.values() if each.op == "fusion" and each.callees
        }
        self._origins = MetadataOrigins(frames)
        self._origins.tables = inventory.tables()
        if earlier:
            earlier._read = {}
            if earlier._origins.tables == self._origins.tables:
                self._origins = earlier._origins

    def origin(self, instruction: Instruction) -> Origin:
        return self._origins.origin(instruction.metadata) if instruction.metadata else NO_ORIGIN

    def fusion_of(self, name: str) -> Instruction | None:
        return self._fusions.get(self.home[name])

    def inside(self, caller: Instruction) -> list[str]:
        return [each.name for name in sorted(self._called(caller.callees)) for each in self._bodies.get(name, ())]

    def _called(self, computations: Sequence[str]) -> set[str]:
        def callees(name: str) -> list[str]:
            return [callee for each in self._bodies.get(name, ()) for callee in each.callees]

        return reachable(computations, callees)

    def is_plumbing(self, instruction: Instruction) -> bool:
        """Whether it only takes a value out of a tuple, or into or out of a fusion."""
        if instruction.op == "parameter" or (instruction.op == "tuple" and instruction.is_root):
            return self.fusion_of(instruction.name) is not None
        return instruction.op == "get-tuple-element"

    def operands(self, source: Source) -> list[Source | None]:
        return [self.source(each, source.calls) for each in source.instruction.operands]

    def result(self, computation: str) -> Source | None:
        return self.source(self.roots.get(computation, ""))

    def entered(self, call: Source) -> Source | None:
        """A loop's body is its last callee."""
        root = self.roots.get("".join(call.instruction.callees[-1:]), "")
        return self.source(root, (*call.calls, call.instruction), call.element)

    def source(self, value: str, calls: tuple[Instruction, ...] = (), element: tuple[int, ...] = ()) -> Source | None:
        """None where the text does not say."""
        for _ in range(MAX_NESTING):
            if "#" in value:
                value, *indices = value.split("#")
                element = (*map(int, indices), *element)
            if not (found := self.instructions.get(value)):
                break
            if found.op == "fusion" and found.callees:
                value = self.roots.get(found.callees[0], "")
            elif found.op == "tuple" and element:
                value, element = _at(found.operands, element[0]), element[1:]
            elif found.op == "parameter" and (fusion := self.fusion_of(value)):
                value = _at(fusion.operands, found.literal)
            elif found.op == "parameter" and calls:
                value, calls = _at(calls[-1].operands, found.literal), calls[:-1]
            elif found.op == "get-tuple-element" and found.operands:
                value = f"{found.operands[0]}#{_index(found)}"
            else:
                return Source(found, calls, element)
        return None


def _at(operands: tuple[str, ...], position: int | str) -> str:
    return operands[int(position)] if str(position).isdecimal() and int(position) < len(operands) else ""


def _index(element: Instruction) -> str:
    index = element.attributes.partition("index=")[2].partition(",")[0]
    return index if index.isdecimal() else "0"

"""Find what a user's name stands for. Every option and command that takes a name comes here.

    fusion.12, %fusion.12    a dump's own name          layer_3/mul, split#1    a stable name
    scan/mul, scan:mul       the one in a computation   @scan                   a computation

Case matters only where two names differ in nothing else.
"""

import re
from functools import cached_property

from graphtool.errors import GraphtoolError, did_you_mean
from graphtool.ir import Computation, Module, Node
from graphtool.program.program import Place, Program

_MAX_SUGGESTED_FROM = 5000


def shown_name(module: Module, named: Node | Computation) -> str:
    """A dump's own names are the ones that its reader knows."""
    return named.name if module.producer else named.original or named.name


def file_and_line(name: str) -> tuple[str, int] | None:
    found = re.fullmatch(r"%?(.+):(\d{1,9})", name)
    return (found[1].removeprefix("./"), int(found[2])) if found else None


class NodeNames:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._module = program.module

    def all(self) -> list[str]:
        named: list[Node | Computation] = [*self._module.computations.values()]
        named += [node for _, node in self._program.everything]
        return [shown_name(self._module, each) for each in named]

    def nearest(self, name: str, otherwise: str) -> str:
        bare, known = name.removeprefix("%"), self.all()
        near = [each for each in known if each[:2].lower() == bare[:2].lower()] or known
        return did_you_mean(bare, near[:_MAX_SUGGESTED_FROM], otherwise)

    def find_computation(self, name: str) -> Computation | None:
        """In a dump an own name wins over a stable one that reads the same, unless `@` asks for that."""
        bare, everything = name.lstrip("%@"), self._module.computations.values()
        prefers_own = not self._module.producer and not name.startswith("@")
        for spell in (str, str.lower):
            own = next((each for each in everything if spell(each.original) == spell(bare)), None)
            stable = next((each for each in everything if spell(each.name) == spell(bare)), None)
            if bare and (found := (own or stable) if prefers_own else (stable or own)):
                return found
        return None

    def computation(self, name: str) -> Computation:
        if found := self.find_computation(name):
            return found
        known = [known for each in self._module.computations.values() for known in (each.name, each.original)]
        hint = did_you_mean(name.lstrip("%@"), known, "`graphtool list` names them.")
        raise GraphtoolError(f"no computation is named {name}", hint)

    def places(self, name: str, within: str = "") -> list[Place]:
        """Each computation has its own `add`. The one `within`, or else in the entry, is the one that was meant."""
        bare = re.sub(r"#\d+$", "", name.removeprefix("%"))
        found = self._named(bare) or self._qualified(bare)
        return [place for place in found if place.computation == (within or self._module.entry)] or found

    def _named(self, name: str, within: str | None = None) -> list[Place]:
        found = [each for each in self._by_name.get(name.lower(), ()) if within in (None, each[0].computation)]
        preferred = (
            [place for place, node in found if node.original == name],
            [place for place, node in found if node.name == name],
            [place for place, node in found if node.original.lower() == name.lower()],
            [place for place, _ in found],
        )
        return next(filter(None, preferred), [])

    def _qualified(self, name: str) -> list[Place]:
        """Both names may hold a `/` themselves."""
        for mark in reversed(list(re.finditer("[/:]", name))):
            holder = self.find_computation(name[: mark.start()])
            if holder and (found := self._named(name[mark.end() :].removeprefix("%"), holder.name)):
                return found
        return []

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Place, Node]]]:
        table: dict[str, list[tuple[Place, Node]]] = {}
        for entry in self._program.everything:
            for name in {entry[1].name.lower(), entry[1].original.lower()} - {""}:
                table.setdefault(name, []).append(entry)
        return table

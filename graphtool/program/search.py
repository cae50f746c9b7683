"""Find ops by what is said of them, and by their edges."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property

from graphtool.errors import GraphtoolError
from graphtool.ir import Frame, Layer, Node, lookup
from graphtool.program.calling import is_fusion
from graphtool.program.node_names import NodeNames, shown_name
from graphtool.program.program import Place, Program
from graphtool.program.search_terms import TermIndex, Terms, lines_of, normalised, what_of
from graphtool.support.reachability import distances, reachable


class Search:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.names = NodeNames(program)
        self._callers_steps: dict[str, list[str]] = {}

    def matching(self, field: str, pattern: str) -> list[Place]:
        read: dict[str, Callable[[Node], str]] = {
            "name": lambda node: shown_name(self._program.module, node),
            "op_name": lambda node: lookup(node.origin.metadata, "op_name") or "/".join(node.origin.scope),
            "op_type": lambda node: lookup(node.origin.metadata, "op_type") or node.op,
        }
        wanted = pattern.removeprefix("%").lower()
        return [place for place, node in self._program.everything if wanted in read[field](node).lower()]

    @cached_property
    def _index(self) -> TermIndex:
        module, what = self._program.module, cache(lambda op, attributes: what_of(Node("", op, attributes=attributes)))
        where = cache(
            lambda computation, paths, *origin: normalised([*paths, *_steps(*origin), *self._around(computation)])
        )
        paths = self._module_paths()
        lines = cache(lines_of)
        terms = [
            Terms(
                what(node.op, node.attributes if "call" in node.op else ()),
                normalised([shown_name(module, node), node.original, node.name]),
                where(
                    place.computation, paths.get(place, ()), origin.scope, origin.phase, origin.source, origin.layers
                ),
                lines(origin.source),
                node.results[0].type.lower() if node.results else "",
            )
            for place, node in self._program.everything
            if (origin := node.origin)
        ]
        return TermIndex(terms)

    def _module_paths(self) -> dict[Place, tuple[str, ...]]:
        """Of the innermost module of each of its instances."""
        if not self._program.has_modules:
            return {}
        modules = self._program.modules
        paths: dict[Place, dict[str, None]] = {}
        for op in modules.call_of:
            if op.node and (call := modules.module_of(op)):
                whole = ".".join(filter(None, [modules.argument(call), modules.path(call)]))
                paths.setdefault(self._program.place_of(op.instance), {})[whole] = None
        return {place: tuple(each) for place, each in paths.items()}

    def _around(self, computation: str) -> list[str]:
        """An op in a body that several calls share lies wherever any of them does."""
        if computation not in self._callers_steps:
            steps = self._callers_steps[computation] = []
            for place in self._program.callers[computation]:
                node = self._program.node(place)
                origin = node.origin
                own = [shown_name(self._program.module, node)] if is_fusion(node) else []
                own = own or _steps(origin.scope, origin.phase, origin.source, origin.layers)
                steps += [*own, *self._around(place.computation)]
            steps[:] = dict.fromkeys(steps)
        return self._callers_steps[computation]

    def for_words(self, query: str) -> list[Place]:
        """As `terms` describes it. What the query names exactly comes first."""
        everything = self._program.everything
        found = [everything[at][0] for at in self._index.find(query)] or self._in_modules(query.strip())
        exact = [each for each in self.names.places(query.strip())[:1] if each not in found]
        return exact + found

    def _in_modules(self, name: str) -> list[Place]:
        """For a name as another command prints it, such as `blocks.0…5`, which is no one word of any op."""
        if not re.search(r"[*\[…,]|\.\.\.", name):
            return []
        from graphtool.program.module_names import Patterns

        return self._program.places_of(Patterns("", [name]).ops_in(self._program.modules))

    def on_line(self, frame: Frame) -> list[Place]:
        everything = self._program.everything
        return [place for place, node in everything if node.origin.source and node.origin.source[0][:2] == frame[:2]]

    def neighbourhood(self, centre: Place, width: int, boundary: Collection[Place] = ()) -> list[Place]:
        """A boundary is shown, but nothing is reached through it."""

        def walk(step: Callable[[Place], Sequence[Place]]) -> set[Place]:
            return reachable(
                [centre], lambda place: () if place in boundary and place != centre else step(place), width
            )

        return sorted(walk(self._program.operands) | walk(self._program.users))

    def paths(self, one: Place, other: Place, most: int) -> tuple[list[Place], int]:
        """The ops on paths between two, shortest paths first, and how many there are in all."""
        if one.computation != other.computation:
            raise GraphtoolError("the two instructions are in different computations")
        first, last = sorted((one, other))
        down, up = distances(first, self._program.users), distances(last, self._program.operands)
        between = sorted(
            down.keys() & up.keys(), key=lambda place: (place not in (first, last), down[place] + up[place], place)
        )
        return sorted(between[:most]), len(between)


def _steps(scope: Sequence[str], phase: str, source: Sequence[Frame], layers: Sequence[Layer]) -> list[str]:
    return ["/".join(scope), phase, *(each.kind for each in layers), *(each.function for each in source)]

"""The commands of XLA's interactive_graphviz, for any dialect."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from graphtool.cli.explorer import describing
from graphtool.cli.explorer.extracting import extract
from graphtool.errors import GraphtoolError, count, did_you_mean
from graphtool.exporters.export import Export
from graphtool.ir import Computation, lookup
from graphtool.program.calling import is_fusion
from graphtool.program.node_names import shown_name
from graphtool.program.program import Place, Program
from graphtool.program.search import Search
from graphtool.renderers.columns import aligned
from graphtool.renderers.reports.listing import list_computations
from graphtool.views.model import ViewOptions

HELP = """\
COMPUTATION                           Show a computation
INSTRUCTION [WIDTH] [/ BOUNDARY…]     Show what is within WIDTH steps (2)
allpaths A B [N]                      Show up to N nodes (100) between two
list computations                     List the computations
list [name|op_name|op_type] PATTERN   List the instructions that match
search WORDS                          List them by op, module, scope, type or file:line
info INSTRUCTION|COMPUTATION          Say all that is known of one
extract INSTRUCTION [HEIGHT]          Print it as a module of its own
backend_config [on|off]               Show backend configs in listings
show_fusion_subcomputations [on|off]  Show what is inside fusions
help, quit, exit
"""
_FIELDS = ("name", "op_name", "op_type")
_DEFAULT_WIDTH, _DEFAULT_PATH_NODES = 2, 100


class Answer(NamedTuple):
    text: str = ""
    places: Sequence[Place] = ()
    """The instructions that the text lists, for a front end that can browse them."""
    centre: Place | None = None
    picture: ViewOptions | None = None
    quits: bool = False


class Session:
    def __init__(self, export: Export, colour_by: str = "kind") -> None:
        self.export, self.colour_by = export, colour_by
        self.program = Program(export.module)
        self.search = Search(self.program)
        self.names = self.search.names
        self.switches = {"backend_config": False, "show_fusion_subcomputations": True}
        self._commands: dict[str, Callable[[list[str]], Answer]] = {
            "list": self._list,
            "search": self._search,
            "info": self._info,
            "allpaths": self._all_paths,
            "extract": self._extract,
            "help": lambda _: Answer(HELP),
            **dict.fromkeys(["quit", "exit"], lambda _: Answer(quits=True)),
        }

    def vocabulary(self) -> list[str]:
        return [*self._commands, *self.switches, "computations", *_FIELDS, *self.names.all()]

    def run(self, line: str) -> Answer:
        """Raises GraphtoolError for a wrong command or name."""
        if not line.split():
            return Answer()
        first, *rest = line.replace("/", "search ", 1).split() if line.startswith("/") else line.split()
        if first.lower() in self.switches:
            return self._switch(first.lower(), rest)
        if first.lower() in self._commands:
            return self._commands[first.lower()](rest)
        try:
            found = self._find(first)
        except GraphtoolError as error:
            raise GraphtoolError(
                error.message, did_you_mean(first.lower(), [*self._commands, *self.switches], error.hint)
            ) from None
        if isinstance(found, Place):
            return self._neighbourhood(found, rest)
        _require(not rest, "COMPUTATION")
        places = self.program.places(found.name)
        return Answer(self._listing(places), places, None, self.picture_of(found.name))

    def picture_of(self, computation: str, places: Iterable[Place] = (), centres: Iterable[Place] = ()) -> ViewOptions:
        closes_fusions = not self.switches["show_fusion_subcomputations"]
        return ViewOptions(
            f"@{computation}",
            nodes=frozenset(places),
            centres=frozenset(centres),
            closes_fusions=closes_fusions,
            colour_by=self.colour_by,
        )

    def _find(self, name: str) -> Place | Computation:
        """A call and its callee may have one stable name, which then means the call."""
        computation, places = self.names.find_computation(name), self.names.places(name)
        is_dump = not self.export.module.producer
        if computation and (not places or (is_dump and computation.original.lower() == name.lstrip("%").lower())):
            return computation
        if not places:
            hint = self.names.nearest(name, "Try `list name PATTERN`.")
            raise GraphtoolError(f"no instruction or computation is named {name}", hint)
        return places[0]

    def _instruction(self, name: str) -> Place:
        found = next(iter(self.names.places(name)), None) or self._find(name)
        if not isinstance(found, Place):
            raise GraphtoolError(f"{name} is a computation, not an instruction")
        return found

    def _listing(self, places: Iterable[Place], indent: str = "") -> str:
        lines = []
        for place in places:
            node = self.program.node(place)
            line = describing.line(self.program, place)
            if self.switches["backend_config"] and (config := lookup(node.attributes, "backend_config")):
                line += f", backend_config={config}"
            lines.append(f"{indent}{line}\n")
            if is_fusion(node) and self.switches["show_fusion_subcomputations"]:
                lines.append(self._listing(self.program.places(node.calls[0].computation), indent + "    "))
        return "".join(lines)

    def _switch(self, name: str, words: list[str]) -> Answer:
        _require([word.lower() for word in words] in ([], ["on"], ["off"]), f"{name} [on|off]")
        self.switches[name] = words[0].lower() == "on" if words else self.switches[name]
        return Answer(f"{name} is {'on' if self.switches[name] else 'off'}\n")

    def _list(self, words: list[str]) -> Answer:
        if [word.lower() for word in words] == ["computations"]:
            return Answer(list_computations(self.export.module, "text"))
        words = words if len(words) != 1 else ["name", *words]
        _require(
            len(words) == 2 and words[0].lower() in _FIELDS, "list computations, or list [name|op_name|op_type] PATTERN"
        )
        return self._found(self.search.matching(words[0].lower(), words[1]))

    def _search(self, words: list[str]) -> Answer:
        _require(bool(words), "search WORDS")
        return self._found(self.search.for_words(" ".join(words)))

    def _found(self, places: Sequence[Place]) -> Answer:
        brief = [describing.in_brief(self.program, place) for place in places]
        return Answer(
            aligned([(name, op, types) for name, op, _, types in brief]) if places else "Nothing matches.\n", places
        )

    def _info(self, words: list[str]) -> Answer:
        _require(len(words) == 1, "info INSTRUCTION|COMPUTATION")
        found = self._find(words[0])
        if isinstance(found, Computation):
            return Answer(
                aligned(
                    [
                        ("computation", shown_name(self.program.module, found)),
                        *describing.computation_facts(self.program, found),
                    ]
                )
            )
        return Answer(f"{describing.line(self.program, found)}\n{aligned(describing.facts(self.program, found))}")

    def _neighbourhood(self, centre: Place, words: list[str]) -> Answer:
        usage = "INSTRUCTION [WIDTH] [/ BOUNDARY…]"
        cut = words.index("/") if "/" in words else len(words)
        width = _number(words[:cut], usage)
        boundary = {self._instruction(word) for word in words[cut + 1 :]}
        places = self.search.neighbourhood(centre, _DEFAULT_WIDTH if width is None else width, boundary)
        return Answer(self._listing(places), places, centre, self.picture_of(centre.computation, places, [centre]))

    def _all_paths(self, words: list[str]) -> Answer:
        _require(len(words) >= 2, "allpaths A B [N]")
        ends = [self._instruction(word) for word in words[:2]]
        places, total = self.search.paths(
            ends[0], ends[1], max(2, _number(words[2:], "allpaths A B [N]") or _DEFAULT_PATH_NODES)
        )
        if not places:
            return Answer(f"No path joins {words[0]} and {words[1]}.\n")
        left_out = f"{count(total - len(places), 'more node')} on longer paths.\n" if total > len(places) else ""
        return Answer(
            self._listing(places) + left_out, places, min(ends), self.picture_of(ends[0].computation, places, ends)
        )

    def _extract(self, words: list[str]) -> Answer:
        _require(bool(words), "extract INSTRUCTION [HEIGHT]")
        height = None if words[1:] == ["-1"] else _number(words[1:], "extract INSTRUCTION [HEIGHT]")
        return Answer(extract(self.program, self._instruction(words[0]), height, self.export.native))


def _require(is_right: bool, usage: str) -> None:
    if not is_right:
        raise GraphtoolError(f"the command is: {usage}")


def _number(words: list[str], usage: str) -> int | None:
    _require(len(words) <= 1 and all(word.isdecimal() and len(word) < 10 for word in words), usage)
    return int(words[0]) if words else None

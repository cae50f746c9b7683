"""How words find ops. The page has the same rule in `assets/search.js`, and a test holds the two together.

A word is taken in the first of these senses in which anything in the graph has it:

    dot, all_gather, fusion.12    what the op is, or its name
    layer_2, attention, backward  a whole step of where it lies: a module, a scope, a function, a phase or a fusion
    layer_, bf16, tanh            a part of any of those, of its type, or of an op that is folded into it

So `dot` is not every op that has a dot in its scope, and `layer_2` is not `layer_23`.
`file:line` is a line in its stack.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from graphtool.ir import Frame, Node
from graphtool.ir.dialects.ops import label_of, short_name


class Terms(NamedTuple):
    """All are as `normalised` gives them, with a space between two."""

    what: str
    names: str
    where: str
    lines: str
    rest: str


_Sense = Callable[[Terms], object]


def normalised(words: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, words))).lower().replace("-", "_")


def what_of(node: Node) -> str:
    return normalised([short_name(node.op), label_of(node) if label_of(node) != node.op else ""])


def lines_of(frames: Iterable[Frame]) -> str:
    return normalised(f"/{frame}" for frame in frames)


class TermIndex:
    def __init__(self, everything: Sequence[Terms]) -> None:
        self._everything = everything
        # Most ops share these texts with many others.
        self._whats, self._wheres = {each.what for each in everything}, {each.where for each in everything}
        self._names = {name for each in everything for name in each.names.split()}

    def find(self, query: str) -> list[int]:
        """Positions, the best first. If no op fits all the words so, an op's name may also be a step's."""
        everything = self._everything
        words = normalised(word.removeprefix("%") for word in query.split()).split()
        senses = list(map(self._senses, words))
        found = self._fitting([each[0] for each in senses]) if words else []
        if not found and any(len(each) > 1 for each in senses):
            found = self._fitting(list(map(_either, senses)))
        return sorted(found, key=lambda at: _rank(everything[at], words))

    def _fitting(self, tests: Sequence[_Sense]) -> list[int]:
        everything, found = self._everything, list(range(len(self._everything)))
        for test in tests:
            found = [at for at in found if test(everything[at])]
        return found

    def _senses(self, word: str) -> list[_Sense]:
        """Those in which some op has the word."""
        if re.search(r":\d+$", word):
            line = "/" + word.removeprefix("./").removeprefix("/") + " "
            return [lambda terms: line in terms.lines + " "]
        ops, steps = _with_whole(word, "_ .", self._whats), _with_whole(word, r"/ .()\[\]", self._wheres)
        senses: list[_Sense] = []
        if ops or word in self._names:
            senses.append(lambda terms: terms.what in ops or (word in terms.names and word in terms.names.split()))
        if steps:
            senses.append(lambda terms: terms.where in steps)
        return senses or [lambda terms: word in " ".join(terms)]


def _either(senses: Sequence[_Sense]) -> _Sense:
    return lambda terms: any(sense(terms) for sense in senses)


def _with_whole(word: str, marks: str, texts: Iterable[str]) -> set[str]:
    whole = re.compile(rf"(?:^|[{marks}]){re.escape(word)}(?:$|[{marks}])")
    return {text for text in texts if word in text and whole.search(text)}


def _rank(terms: Terms, words: Sequence[str]) -> int:
    """The op of that very name, then one that is just that op or is on just that line, then the rest in their order."""
    name, op = terms.names.partition(" ")[0], terms.what.partition(" ")[0]
    if name in words and name != op:
        return 0
    if op in words:
        return 1
    line = terms.lines.partition(" ")[0]
    return 1 if any(":" in word and line.endswith(word.removeprefix(".")) for word in words) else 2

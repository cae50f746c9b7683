"""Name values as the user's own code did, where its lines tell."""

import builtins
import itertools
import keyword
import linecache
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType
from typing import Any

from graphtool.exporters import private
from graphtool.exporters.jax.tracing import trace
from graphtool.ir import Frame
from graphtool.renderers.python.steps import Step
from graphtool.usercode.failures import users_line
from graphtool.usercode.frames import FrameMaker

_ASSIGNMENT = re.compile(r"\s*([\w\s,()]+?)\s*(?::[^=]+)?[-+*/@]?=(?!=).*[^,\s]\s*")
_UNAVAILABLE = frozenset([*keyword.kwlist, *vars(builtins)]) - {"_"}
_NOUNS = {
    "add": "total",
    "sub": "difference",
    "mul": "product",
    "div": "quotient",
    "neg": "negated",
    "dot_general": "dot",
    "conv_general_dilated": "convolved",
    "integer_pow": "power",
    "pow": "power",
    "reduce_sum": "summed",
    "reduce_max": "largest",
    "reduce_min": "smallest",
    "max": "maximum",
    "min": "minimum",
    "broadcast_in_dim": "broadcast",
    "convert_element_type": "converted",
    "select_n": "selected",
    "abs": "magnitude",
    "reshape": "reshaped",
    "transpose": "transposed",
    "squeeze": "squeezed",
    "concatenate": "joined",
    "slice": "part",
    "dynamic_slice": "part",
    "gather": "gathered",
    "get": "read",
    "new_ref": "ref",
    **dict.fromkeys(("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not"), "mask"),
    **dict.fromkeys(("random_seed", "random_wrap", "random_fold_in", "random_split"), "key"),
}


def identifier(text: str, otherwise: str = "value") -> str:
    # Python reads a name in this form, so two that differ otherwise would be one variable.
    normal = unicodedata.normalize("NFKC", text)
    name = re.sub("_+", "_", "".join(each if f"_{each}".isidentifier() else "_" for each in normal)).strip("_")
    return name if name.isidentifier() else otherwise


def noun_for(op: str) -> str:
    return _NOUNS.get(op, op)


class LocalNames:
    """The names that one function may not take again."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._counts: dict[str, int] = {}

    def fresh(self, stem: str, *also_taken: set[str]) -> str:
        for number in itertools.count(self._counts.get(stem, 1)):
            name = stem if number == 1 else f"{stem}_{number}"
            if not any(name in each for each in (self.taken, _UNAVAILABLE, *also_taken)):
                break
        self._counts[stem] = number
        self.taken.add(name)
        return name


class EquationLines:
    """What the lines that made an equation say about it."""

    def __init__(self, frames: FrameMaker) -> None:
        self._frames = frames
        self._places: dict[tuple[CodeType, int], tuple[Frame | None, tuple[str, ...]]] = {}

    def users_line(self, equations: Iterable[Any]) -> str:
        """For an error. An equation deep in a library has no frame of the user's, but one that holds it does."""
        for equation in equations:
            for (code, _), frame, _ in self._stack(equation):
                if not frame.library:
                    return users_line([(code.co_filename, frame.line, code.co_name)], self._frames)
        return ""

    def variables(self, steps: Sequence[Step]) -> list[tuple[str, ...]]:
        """For each step, the variables that the user assigned its results to, if it is the last op of that line."""
        lines = [[(each[1], each[2]) for each in self._stack(step.equation)][::-1] for step in steps]
        found = []
        for step, own, following in zip(steps, lines, [*lines[1:], []], strict=False):
            shared = sum(
                1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(own, following, strict=False))
            )
            # A derivative's ops carry the lines of the values that they are not.
            is_derived = any(name == "transpose" and is_transform for name, is_transform in _entries(step))
            ended = [] if is_derived else [names for _, names in own[shared:] if len(names) == len(step.results)]
            found.append(ended[0] if ended else ())
        return found

    def _stack(self, equation: Any) -> Iterator[tuple[tuple[CodeType, int], Frame, tuple[str, ...]]]:
        traceback = equation.source_info.traceback
        if not traceback:
            return
        for place in zip(*private.raw_frames(traceback), strict=True):
            code = place[0]
            if code is trace.__code__:
                return  # the rest is whoever asked for the trace
            if place not in self._places:
                frame = self._frames.frame(code.co_filename, private.line_of(*place))
                match = frame and _ASSIGNMENT.fullmatch(linecache.getline(code.co_filename, frame.line))
                self._places[place] = frame, tuple(re.findall(r"\w+", match[1])) if match else ()
            frame, names = self._places[place]
            if frame:
                yield place, frame, names


def scope_of(step: Step) -> str:
    return "/".join(name for name, is_transform in _entries(step) if not is_transform)


def _entries(step: Step) -> list[tuple[str, bool]]:
    return private.name_stack_entries(step.equation.source_info.name_stack)

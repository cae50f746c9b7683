"""What one call of a converted function remembers, and how it refuses."""

import functools
import logging
import re
import sys
import traceback
from collections.abc import Callable, Container
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import jax
import numpy as np
from jax.extend.core import get_opaque_trace_state

from graphtool.control_flow import faults
from graphtool.control_flow.limits import Limits, require_held
from graphtool.control_flow.memory import Memories
from graphtool.control_flow.native_objects import held_natively
from graphtool.control_flow.possible_values import PossibleValues
from graphtool.errors import GraphtoolError
from graphtool.usercode.failures import CodePlace, users_line
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.reach import WRAPPER_STEPS, Reach


@dataclass
class Conversion:
    frames: FrameMaker
    failure: Exception | None = None
    """The first error under a traced condition. Python might not have met it, so catching it must not help."""
    lost: dict[str, GraphtoolError] = field(default_factory=dict)
    """Why a variable has no value. That is an error only if it is read."""
    last_checks: list[Callable[[], None]] = field(default_factory=list)
    promoted: dict[int, object] = field(default_factory=dict)
    """The tracers that stand for what would be a Python number, by id."""
    numbers: dict[int, tuple[object, PossibleValues]] = field(default_factory=dict)
    """Those tracers and what is computed from them, each with the values that it may have, by id."""
    limits: dict[int, tuple[object, Limits | None]] = field(default_factory=dict)
    """In a graph that will run, the tracers that are Python numbers on some path, by id."""
    zero_sums: dict[int, tuple[object, object, object]] = field(default_factory=dict)
    """By id: see `zero_sums`."""
    numpy_types: set[np.dtype[Any]] = field(default_factory=set)
    """Of NumPy's arrays that have gone into the graph. From then on any traced array may stand for one of NumPy's."""
    trace: object = field(default_factory=get_opaque_trace_state)
    """JAX's, where the converted function was called."""
    passed: list[Any] = field(default_factory=list)
    """The results of the checks in that trace."""
    compounding_sums: int = 0
    """How often two Python ints that a loop carries were added, which can double them on each trip."""
    is_loose: bool = False
    """It belongs to no call, and so never ends."""
    is_probing: bool = False
    muted_prints: int = 0
    is_watching: bool = False
    """Its code assigns to items, so each op is watched for what it reads and shares."""
    memories: Memories = field(default_factory=Memories)
    entry: FrameType | None = None
    """The frame that called the converted function."""
    under_condition: list[Container[int]] = field(default_factory=list)
    """For each block under way that may not run, the ids of the objects that were there before it."""
    looped_over: list[object] = field(default_factory=list)
    """By the loops under way."""

    @property
    def reach(self) -> Reach:
        ignored = (logging.Logger, jax.Array, jax.core.Tracer, jax.Ref, jax.ShapeDtypeStruct)
        return Reach(self.frames.is_users, ignored, library_steps=WRAPPER_STEPS, also_held=held_natively)

    @property
    def has_narrowed_integers(self) -> bool:
        return any(each.kind in "iu" and each != jax.dtypes.canonicalize_dtype(each) for each in self.numpy_types)

    def note_numpy(self, value: object) -> None:
        """For a value that goes into the graph."""
        if isinstance(value, (np.ndarray, np.generic)):
            self.require_held(value)
            if faults.are_checked():
                self.numpy_types.add(value.dtype)

    def require_held(self, value: object) -> None:
        try:
            require_held("a NumPy value here", [value])
        except GraphtoolError as error:
            raise self.fail(self.refusal(error.message, error.hint)) from None

    def unless(self, is_wrong: Any, problem: str, value: Any) -> Any:
        """The value, which raises when the graph runs if any of `is_wrong` holds."""
        with self.memories.paused():
            fault = faults.fault_where(is_wrong, self.located(problem))
        return self.after_check(fault, value)

    def after_check(self, fault: faults.Fault | None, values: Any) -> Any:
        if not fault:
            return values
        with self.memories.paused():
            passed = fault.check()
            if not self.is_loose and get_opaque_trace_state() == self.trace:
                self.passed.append(passed)
            return jax.tree.map(functools.partial(faults.after, passed), values)

    def located(self, problem: str) -> str:
        """In one line, since JAX puts its own around an error from a graph."""
        file, line, function = self.here()
        frame = self.frames.frame(file, line, function)
        return f"{frame}, in {function}: {problem}" if frame else problem

    def here(self) -> CodePlace:
        places = (
            (frame.f_code.co_filename, line, frame.f_code.co_name)
            for frame, line in traceback.walk_stack(sys._getframe())
        )
        return next((place for place in places if self.frames.is_users(place[0])), ("<string>", 0, ""))

    def receivers(self) -> list[object]:
        """The `self` of each method under way. A library may change it unnamed, as Flax does to number a new layer."""
        frames = [
            frame
            for frame, _ in traceback.walk_stack(sys._getframe())
            if self.frames.is_users(frame.f_code.co_filename)
        ]
        methods = [
            each for each in frames if each.f_code.co_argcount and re.search(r"\w\.\w+$", each.f_code.co_qualname)
        ]
        return [each.f_locals.get(each.f_code.co_varnames[0]) for each in methods]

    def refusal(self, problem: str, hint: str, *places: CodePlace) -> GraphtoolError:
        lines = dict.fromkeys(users_line([place], self.frames) for place in places or [self.here()])
        return GraphtoolError(problem + "".join(lines), hint)

    def fail(self, error: Exception) -> Exception:
        if self.is_loose or not self.failure:
            self.failure = self.explained(error)
        return self.failure

    def explained(self, error: Exception) -> Exception:
        """The reason, where `error` is from reading a lost variable."""
        name = re.search(r"variable '(\w+)'", str(error)) if isinstance(error, NameError) else None
        if not name or name[1] not in self.lost:
            return error
        reason = self.lost[name[1]]
        line = users_line([innermost(error)], self.frames)
        if line in reason.message:
            return GraphtoolError(reason.message, reason.hint)
        return GraphtoolError(f"{reason.message}\nand it is read{line}", reason.hint)


def innermost(error: BaseException) -> CodePlace:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return frame.f_code.co_filename, line, frame.f_code.co_name


active: ContextVar[Conversion | None] = ContextVar("autograph", default=None)


def current() -> Conversion:
    """A closure that was made by converted code is itself converted, and may be called when that has returned."""
    if (conversion := active.get()) is None:
        active.set(conversion := Conversion(FrameMaker(), is_loose=True))
    if conversion.is_loose:
        conversion.last_checks.clear()
        conversion.promoted.clear()
        conversion.numbers.clear()
        conversion.limits.clear()
        conversion.zero_sums.clear()
    return conversion

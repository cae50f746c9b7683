"""Look for an array among the variables of the calls under way, where watching the ops would not show its use."""

import dis
import sys
import traceback
from collections.abc import Collection, Iterator
from dataclasses import replace
from types import FrameType, ModuleType
from typing import Any

import jax
import numpy as np

from graphtool.control_flow.conversion import Conversion
from graphtool.control_flow.memory import NumpyBuffer
from graphtool.usercode.reach import names_in


def name_of_real(conversion: Conversion, shared: Collection[NumpyBuffer]) -> str:
    """One that still leads to a NumPy array, or to a view of it."""
    if all(each.numpy is None for each in shared):
        return ""
    roots = [each for frame, _ in _users_frames(conversion) for each in _variables(frame)]
    looped = _arrays(conversion, [("", conversion.looped_over)])
    if any(_is_real_view(value, shared) for _, value in looped):
        return "the loop over it"
    return next((name for name, value in _arrays(conversion, roots) if _is_real_view(value, shared)), "")


def require_one_name(conversion: Conversion, array: Any, frame: FrameType) -> None:
    """`frame` combines a NumPy array with a traced number. If it does so in place, only one name gets the result."""
    step = next(each for each in dis.get_instructions(frame.f_code) if each.offset == frame.f_lasti)
    if step.opname != "BINARY_OP" or not step.argrepr.endswith("="):
        return
    roots = [each for users, _ in _users_frames(conversion) for each in _variables(users)]
    shared = conversion.memories.of(array).memories
    names = {name for root in roots for name, value in _arrays(conversion, [root]) if _is_real_view(value, shared)}
    if len(names) > 1 or any(each.is_foreign for each in shared):
        problem = "a NumPy array is changed in place by a traced number, while another name can also see it"
        raise conversion.fail(conversion.refusal(problem, "Write x = x + n, which changes only x."))


def name_outside_trace(conversion: Conversion, shared: Collection[NumpyBuffer]) -> str:
    """JAX traces the body of its own loop once, so a change to an array from outside that would be made once."""
    roots = [each for frame, is_outside in _users_frames(conversion) if is_outside for each in _variables(frame)]
    memories = conversion.memories
    for name, value in _arrays(conversion, roots):
        if _is_real_view(value, shared) or (
            memories.knows(value) and not memories.of(value).memories.isdisjoint(shared)
        ):
            return name
    return ""


def _users_frames(conversion: Conversion) -> Iterator[tuple[FrameType, bool]]:
    """Each with whether JAX stands between it and here, other than to trace a block of ours."""
    is_staging = is_outside = False
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame is conversion.entry:
            return
        if conversion.frames.is_users(frame.f_code.co_filename):
            yield frame, is_outside
        elif frame.f_globals.get("__name__") == f"{__package__}.staging":
            is_staging = frame.f_code.co_name != "stage"
        elif not is_staging and str(frame.f_globals.get("__name__")).startswith("jax."):
            is_outside = True


def _variables(frame: FrameType) -> list[tuple[str, Any]]:
    return [*frame.f_locals.items(), *((name, frame.f_globals.get(name)) for name in names_in(frame.f_code))]


def _arrays(conversion: Conversion, roots: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    ignored = conversion.reach.ignored
    reach = replace(
        conversion.reach, library_steps=1, ignored=(), enters=lambda _, each: not issubclass(type(each), ignored)
    )
    for name, value, _ in reach.walk_named(roots):
        for each in list(vars(value).values()) if type(value) is ModuleType else [value]:
            each = each.base if type(each) is np.flatiter else each.obj if type(each) is memoryview else each
            if issubclass(type(each), (np.ndarray, jax.core.Tracer)):
                yield name, each


def _is_real_view(value: Any, shared: Collection[NumpyBuffer]) -> bool:
    real = [each.numpy for each in shared if each.numpy is not None]
    return isinstance(value, np.ndarray) and any(np.may_share_memory(value, each) for each in real)

"""Convert a function, and every function of the user's that it can reach.

For the length of a call each of those functions has its code swapped for the converted code. So a call reaches that
through whatever wraps the function, be it `jax.jit`, `jax.grad` or a Flax module. On Python values both codes do the
same, so another thread that calls it meanwhile sees no difference.
"""

import ast
import contextlib
import functools
import inspect
import sys
import threading
import traceback
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

import jax
import numpy as np

from graphtool.control_flow import faults, operators, views
from graphtool.control_flow.arithmetic import possible_values, python_rules, stand_for
from graphtool.control_flow.conversion import Conversion, active
from graphtool.control_flow.limits import Limits, require_held
from graphtool.control_flow.memory import NumpyBuffer
from graphtool.control_flow.number_checks import limit, limits_of
from graphtool.control_flow.places import leaves
from graphtool.control_flow.possible_values import PossibleValues
from graphtool.control_flow.rewriting.compiling import NotRewritableError, Rewritten, rewrite
from graphtool.errors import GraphtoolError
from graphtool.usercode.definitions import codes_in
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.reach import names_in

_lock = threading.RLock()
_calls: Counter[FunctionType] = Counter()
_originals: dict[FunctionType, CodeType] = {}
_known: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, Rewritten | str]] = weakref.WeakKeyDictionary()


def autograph(
    function: Callable[..., Any], frames: FrameMaker | None = None, numpy_types: Iterable[Any] = ()
) -> Callable[..., Any]:
    """With `frames` it is the target of a command, and has no caller that could see its arguments change.

    `numpy_types` are those of the arguments that were NumPy's before they were traced.
    """
    own_frames = frames or _frames_for(function)

    def converted(*args: Any, **kwargs: Any) -> Any:
        conversion, outer = Conversion(own_frames, entry=sys._getframe()), active.get()
        conversion.is_probing = bool(outer and outer.is_probing)
        if outer and not outer.is_loose:
            conversion.numbers, conversion.limits = outer.numbers, outer.limits
            conversion.zero_sums, conversion.numpy_types = outer.zero_sums, outer.numpy_types
        if faults.are_checked():
            conversion.numpy_types.update(numpy_types)
        if outer and outer.is_watching:
            conversion.is_watching, conversion.memories, conversion.entry = True, outer.memories, outer.entry
            conversion.under_condition, conversion.looped_over = outer.under_condition, outer.looped_over
        given, token = leaves([args, kwargs]), active.set(conversion)
        skipped: dict[CodeType, str] = {}
        try:
            for argument in (*args, *kwargs.values()):
                # jit has traced a Python number.
                if (
                    isinstance(argument, jax.core.Tracer)
                    and getattr(argument, "weak_type", False)
                    and not possible_values(argument)
                ):
                    stand_for(argument, PossibleValues())
            for leaf in given:
                if isinstance(leaf, jax.core.Tracer) and getattr(leaf, "weak_type", False) and not limits_of(leaf):
                    limit(leaf, Limits())
            reached = _reached(conversion, [function, args, kwargs])
            functions = _functions(conversion, reached)
            with (
                _watching(conversion, functions, reached, [args, kwargs] if frames else []),
                _swapped(functions, conversion.is_watching) as skipped,
                python_rules(),
                views.indexing(),
            ):
                result = function(*args, **kwargs)
                if conversion.memories.writes:
                    views.require_current(conversion, leaves(result), is_returned=True)
        except Exception as error:
            cause = conversion.failure or error
            reason = _unconverted(cause, skipped, conversion) or conversion.explained(cause)
            if reason is error:
                raise
            raise reason from None
        finally:
            active.reset(token)
            conversion.entry = None
            if outer:
                outer.muted_prints += conversion.muted_prints
        if conversion.failure:
            raise conversion.failure
        for check in conversion.last_checks:
            check()
        if any(isinstance(each, jax.core.Tracer) for each in given):
            require_held("the result", leaves(result))
        return faults.after_all(conversion.passed, result)

    return functools.update_wrapper(converted, function, updated=())


def to_code(function: Callable[..., Any], frames: FrameMaker | None = None) -> str:
    """The function first, and then the helpers that conversion changes."""
    conversion = Conversion(frames or _frames_for(function))
    functions = _functions(conversion, _reached(conversion, [function]))
    if not functions:
        raise GraphtoolError(f"{getattr(function, '__name__', 'it')} leads to no Python function of yours")
    first = _entry(function, functions)
    if isinstance(whole := _rewritten(first), str):
        raise GraphtoolError(f"{first.__qualname__} is not converted, because {whole}")
    parts, names = [ast.unparse(whole.tree)], {whole.module_name}
    for each in {each.__code__: each for each in functions if each.__code__ is not first.__code__}.values():
        if isinstance(helper := _rewritten(each), Rewritten) and helper.module_name:
            parts.append(f"# {each.__code__.co_qualname}\n{ast.unparse(helper.tree)}")
            names.add(helper.module_name)
    imports = [f"import {operators.__name__} as {name}" for name in sorted(names) if name]
    return "\n\n\n".join(filter(None, ["\n".join(imports), *parts])) + "\n"


def _entry(function: Any, functions: Sequence[FunctionType]) -> FunctionType:
    inner = inspect.unwrap(
        function if hasattr(function, "__name__") else getattr(function, "func", type(function).__call__)
    )
    return next((each for each in functions if each is getattr(inner, "__func__", inner)), functions[0])


def _frames_for(function: Any) -> FrameMaker:
    """The package of the function that was asked for is the user's, even if it is installed."""
    owner = getattr(function, "__self__", getattr(function, "func", function))
    module = getattr(owner, "__module__", None) or ""
    return FrameMaker(user_package=module.partition(".")[0])


def _reached(conversion: Conversion, roots: Sequence[object]) -> list[Any]:
    return [value for _, value, _ in conversion.reach.walk(roots)]


def _functions(conversion: Conversion, reached: Sequence[Any]) -> list[FunctionType]:
    reach = conversion.reach
    return [value for value in reached if type(value) is FunctionType and reach.is_users(value)]


def _watching(
    conversion: Conversion, functions: Sequence[FunctionType], reached: Sequence[Any], owned: Any
) -> contextlib.AbstractContextManager[None]:
    """Only code that may change an array in place pays for it."""
    may_have_numpy = bool(conversion.numpy_types) or any(
        each is np or issubclass(type(each), np.ndarray) for each in reached
    )
    with _lock:
        is_needed = any(map(_assigns_items, functions))
        if may_have_numpy and faults.are_checked():
            is_needed |= any(isinstance(each, Rewritten) and each.augments for each in map(_rewritten, functions))
    if conversion.is_watching or not is_needed:
        return contextlib.nullcontext()
    conversion.is_watching = True
    for value in reached:
        if issubclass(type(value), np.ndarray):
            conversion.memories.real(value, is_foreign=True)
    for value in leaves(owned):
        conversion.memories.record(value, [NumpyBuffer()])
    return views.watching()


def _assigns_items(function: FunctionType) -> bool:
    found = _rewritten(function)
    if isinstance(found, Rewritten):
        return found.assigns_items
    # A closure that converted code has made.
    return not found and "place" in names_in(function.__code__)


def _rewritten(function: FunctionType) -> Rewritten | str:
    """Or why it is not."""
    code, found = _known.get(function, (None, ""))
    if code is not _originals.get(function, function.__code__):
        is_converted = any(value is operators for each in codes_in(function.__code__) for value in each.co_consts)
        try:
            found = "" if is_converted else rewrite(function, operators)
        except NotRewritableError as error:
            found = str(error)
        _known[function] = function.__code__, found
    return found


@contextlib.contextmanager
def _swapped(functions: Sequence[FunctionType], is_watched: bool) -> Iterator[dict[CodeType, str]]:
    """Gives the reason for each function that stays as it is."""
    with _lock:
        found = {function: _rewritten(function) for function in functions}
        codes = {
            function: each.watched() if is_watched else each.code
            for function, each in found.items()
            if isinstance(each, Rewritten)
        }
        for function, code in codes.items():
            _originals.setdefault(function, function.__code__)
            _calls[function] += 1
            function.__code__ = code
    try:
        yield {function.__code__: each for function, each in found.items() if isinstance(each, str)}
    finally:
        with _lock:
            for function in codes:
                _calls[function] -= 1
                if not _calls[function]:
                    del _calls[function]
                    function.__code__ = _originals.pop(function)


def _unconverted(error: Exception, skipped: dict[CodeType, str], conversion: Conversion) -> GraphtoolError | None:
    if not isinstance(error, (jax.errors.TracerBoolConversionError, jax.errors.TracerIntegerConversionError)):
        return None
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        code = frame.f_code
        if code.co_filename == "<string>" or conversion.frames.is_users(code.co_filename):
            reason = "its source cannot be found" if code.co_filename == "<string>" else skipped.get(code)
            problem = "this needs a traced value in Python, in a way that is not converted"
            hint = "Use jnp here: where, maximum, any, or indexing an array. Import a helper at the top of its file."
            if reason:
                problem, hint = f"{code.co_qualname} needs a traced value and is not converted, because {reason}", ""
            return conversion.refusal(problem, hint, (code.co_filename, line, code.co_name))
    return None

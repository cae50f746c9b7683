"""Close the insides of a solver or a sampler, and leave its loops and the user's functions that they call.

    diffeqsolve { while { Tsit5 { while { ODETerm { lorenz } } } } }    shows as    while { while { lorenz } }

What the library does between two of those is one box.
"""

import itertools
from collections import Counter
from collections.abc import Sequence

from graphtool.errors import count
from graphtool.ir import Frame, LayerForm
from graphtool.ir.dialects.facts import Kind
from graphtool.program.calling import is_loop, is_plain_call
from graphtool.program.module_calls import ModuleCall
from graphtool.views.figure.parts import Part, PartKind, merged
from graphtool.views.figure.stream import Stream
from graphtool.views.groups import Item, heights_of, ops_in
from graphtool.views.hierarchy import WRAPPER
from graphtool.views.roles import Role
from graphtool.views.sketch import DrawnOp


class Library:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._with_users_code: set[ModuleCall] = set()
        self._with_weights: set[ModuleCall] = set()
        for op in stream.ops:
            level = stream.calls[op]
            own = level if callback_of(op) else next(filter(_is_users, level.upwards()), None)
            if own:
                self._with_users_code.update(own.upwards())
            if op in stream.pieces:
                self._with_weights.update(level.upwards())
        loops = filter(_is_driving_loop, self._with_users_code)
        self._driving = {each for loop in loops for each in (*loop.upwards(), *_controls_in(loop))}
        self.drives = bool(self._driving)
        """Whether a library's loop runs the user's code."""

    def is_shown(self, level: ModuleCall) -> bool:
        if level.layer and not _is_users(level):
            return level in self._with_weights and level not in self._with_users_code
        return level in self._with_users_code

    def closed(self, items: list[Item], level: ModuleCall) -> list[Item]:
        if level not in self._driving:
            return items
        is_own = [isinstance(item, DrawnOp) and _is_librarys(item) for item in items]
        by_height: dict[int, list[int]] = {}
        for position, height in enumerate(heights_of(items, is_own)):
            if is_own[position]:
                by_height.setdefault(height, []).append(position)
        return merged(items, [(each, self._part([items[at] for at in each])) for each in by_height.values()])

    def _since_loop(self, op: DrawnOp) -> list[Frame]:
        """Its frames, as far as the innermost loop that is shown."""
        frames = list(op.origin.stack)
        shown = {id(each.control) for each in self._stream.calls[op].upwards() if each.control and self.is_shown(each)}
        for caller in op.instance.invocation.callers():
            if id(caller.node) in shown:
                break
            frames += caller.node.origin.stack
        return frames

    def _part(self, items: Sequence[Item]) -> Part:
        ops = ops_in(items)
        for op in ops:
            self._stream.pieces.pop(op, None)  # it only hands the weights on
        stacks = [self._since_loop(op) for op in ops]
        called = Counter(filter(None, map(_public_call, stacks)))
        packages = Counter(frame.package for stack in stacks for frame in stack if frame.library)
        size = count(sum(op.count for op in self._stream.with_housed(ops)), "op")
        if called:
            (name, package), number = called.most_common(1)[0]
            if 4 * number >= len(ops):
                detail = f"{'' if number == len(ops) else 'and more, '}{size} of {package}"
                return Part(PartKind.STEP, ops, role=Role(name, detail, Kind.LAYOUT, is_known=False))
        name = packages.most_common(1)[0][0] if packages else "loop state"
        return Part(PartKind.STEP, ops, role=Role(name, size, Kind.LAYOUT, is_known=False))


def callback_of(op: DrawnOp) -> str:
    """For an op of a lambda that the user gave to a library's loop. A named function is a level."""
    stack = _stack_of(op)
    if len(stack) < 2:
        return ""
    own, caller = stack[:2]
    if own.function.endswith("<lambda>") and not own.library and caller.library:
        return f"lambda at {own.file.rpartition('/')[2]}:{own.line}"
    return ""


def _controls_in(level: ModuleCall) -> list[ModuleCall]:
    """The loops and conditionals in it, short of the user's own calls."""
    children = [each for each in level.children.values() if not _is_users(each)]
    return [*(each for each in children if each.control), *(inner for each in children for inner in _controls_in(each))]


def _is_librarys(op: DrawnOp) -> bool:
    stack = _stack_of(op)
    return not stack or stack[0].library


def _stack_of(op: DrawnOp) -> Sequence[Frame]:
    """An op in one of JAX's own jitted functions, such as `sort`, has none but that of the call."""
    calls = itertools.takewhile(is_plain_call, (caller.node for caller in op.instance.invocation.callers()))
    return op.origin.stack or next((call.origin.stack for call in calls if call.origin.stack), ())


def _is_driving_loop(level: ModuleCall) -> bool:
    """A loop of known length is a stack of layers, or a recurrent one."""
    loop = level.control
    if loop is None or not is_loop(loop) or not loop.origin.stack:
        return False
    return loop.trips is None and loop.origin.stack[0].library


def _is_users(level: ModuleCall) -> bool:
    if level.control and level.control.origin.stack:
        return not level.control.origin.stack[0].library
    return level.layer is not None and level.layer.form != LayerForm.LIBRARY


def _public_call(stack: Sequence[Frame]) -> tuple[str, str] | None:
    """The outermost function or method that a library offers by name, and the library."""
    for frame in reversed(stack):
        name = frame.function.removesuffix(".__call__")
        is_private = any(step.startswith(("_", "<")) for step in name.split("."))
        if frame.library and not is_private and not WRAPPER.search(name):
            return name, frame.package
    return None

"""Record where each op is made. PyTorch's own stack traces keep only the functions that are named `forward`."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple

import torch

from graphtool.exporters.torch import private
from graphtool.exporters.torch.derivatives import BackwardOps
from graphtool.exporters.torch.modules import SELF
from graphtool.ir import NO_ORIGIN, Frame, Layer, Origin
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.layers import CallTree

_KEY = "graphtool"
_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)')
_ASSIGNED = re.compile(r"(?:^\s*|;  )(\w+)(?: ?: [^=]*)? = ")


class _Record(NamedTuple):
    place: Origin
    """Its scope has only the classes of the modules that Dynamo went through, which export's module stack lacks."""
    block: Origin
    """The place of the latest `with torch.no_grad()` or the like."""
    forward: Any = None
    """The node whose derivative this one is a part of."""


class OriginRecorder:
    """A listener for `on_each_node`. `modules_read` are those that Dynamo has gone through."""

    def __init__(self, frames: FrameMaker, modules_read: Mapping[str, Any]) -> None:
        self._frames = frames
        self._modules_read = modules_read
        self._outermost: FrameType | None = None
        self._block = NO_ORIGIN
        self._layers_read: dict[tuple[tuple[Layer, ...], tuple[str, ...]], Layer] = {}
        self.has_read_code = False
        """Whether Dynamo read some of the user's code, which then never ran."""
        self.derivatives = BackwardOps()

    def start(self, outermost: FrameType, tree: CallTree) -> None:
        """It takes the frames inside `outermost`."""
        self._outermost, self._tree = outermost, tree

    def __call__(self, node: Any) -> None:
        live: list[FrameType] = []
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not self._outermost:
            live.append(frame)
            frame = frame.f_back
        if not frame:
            return
        place, forward = self._place(live), None
        if private.switches_mode(node.target):
            self._block = place
        if (derivative := private.running_derivative()) is not None:
            place = place._replace(phase="backward")
            if not any(private.recomputes(each.f_code) for each in live):
                forward = self.derivatives.op_of(derivative)
        self.derivatives.add(node, live)
        node.meta[_KEY] = _Record(place, self._block, forward)

    def _place(self, live: Sequence[FrameType]) -> Origin:
        stack: list[Frame] = []
        replayed: Any = None
        for frame in live:
            code = frame.f_code
            if not code.co_filename.startswith("<eval_with_key>"):
                stack += self._kept([(code.co_filename, frame.f_lineno, code.co_qualname)])
            elif not replayed and (replayed := _replayed_node(frame)):
                # The body of a `cond` runs as code that Dynamo generated, from nodes that have the user's lines.
                places = _FRAME.findall(replayed.stack_trace or "")[::-1]
                read = self._kept((file, int(line), function) for file, line, function in places)
                self.has_read_code |= bool(read)
                stack += read
        modules = replayed.meta.get("nn_module_stack", {}) if replayed else {}
        scope = tuple(_class_name(kind) for _, kind in modules.values())
        return Origin(scope, stack=tuple(stack), layers=self._layers(self._caller(live), modules))

    def _caller(self, live: Sequence[FrameType]) -> FrameType | None:
        """The tree keeps frames, and PyTorch loses track of a new tensor that one of its dispatcher's still holds."""
        for frame in live:
            place = self._frames.frame(frame.f_code.co_filename, 0)
            if place and (not is_torchs(place) or place.file.startswith("torch/nn/")):
                return frame
        return self._outermost

    def _layers(self, frame: FrameType | None, modules: Iterable[str]) -> tuple[Layer, ...]:
        """`modules` has a key for each call that Dynamo went through, and the second of one module ends in `@1`."""
        outer = self._tree.layers_at(frame)
        calls = tuple(key for key in modules if key.partition("@")[0] in self._modules_read)
        new = self._tree.layers_through(self._modules_read[key.partition("@")[0]] for key in calls)
        return outer + tuple(self._layers_read.setdefault((outer, calls[: i + 1]), each) for i, each in enumerate(new))

    def _kept(self, places: Iterable[tuple[str, int, str]]) -> list[Frame]:
        frames = (self._frames.frame(*place) for place in places)
        return [each for each in frames if each and not each.file.startswith("<") and not is_torchs(each)]


def is_torchs(frame: Frame) -> bool:
    """The module stack already says which of PyTorch's layers an op is in."""
    return frame.library and frame.file.startswith("torch/")


def _replayed_node(frame: FrameType) -> Any:
    module = frame.f_locals.get("self")
    if not isinstance(module, torch.fx.GraphModule):
        return None
    lines = module.code.splitlines()[frame.f_lineno - 1 : frame.f_lineno]
    assigned = _ASSIGNED.search("".join(lines))
    return next((node for node in module.graph.nodes if node.name == assigned[1]), None) if assigned else None


def _class_name(kind: Any) -> str:
    return kind.__name__ if isinstance(kind, type) else str(kind).rpartition(".")[2]


def origin_of(node: Any, bodies: Iterable[Any], label: Callable[[str], str]) -> Origin:
    """As seen from the entry. `label` gives the user's name for a module's path."""
    if _KEY not in node.meta:
        place = _place_of_added(node, bodies)
        node.meta[_KEY] = _Record(place, place)
    place, _, forward = node.meta[_KEY]
    if forward:
        return origin_of(forward, (), label)._replace(phase="backward")
    place = place._replace(scope=_scope(node.meta.get("nn_module_stack", {}).values(), label) + place.scope)
    return NO_ORIGIN if place == NO_ORIGIN else place


def _place_of_added(node: Any, bodies: Iterable[Any]) -> Origin:
    """Export adds some nodes after tracing: the calls of blocks, and checks on what an op returned."""
    graphs = [each.graph for body in bodies for each in body.modules() if isinstance(each, torch.fx.GraphModule)]
    if inside := [each.meta[_KEY] for graph in graphs for each in graph.nodes if _is_recorded(each)]:
        # A switch that is no `with` can outlast the call that it is in.
        layers = inside[0].block.layers
        while any(each.place.layers[: len(layers)] != layers for each in inside):
            layers = layers[:-1]
        return Origin(stack=inside[0].block.stack, layers=layers)
    neighbours = [*node.all_input_nodes[::-1], *node.users]
    if not node.users and not set(node.all_input_nodes).isdisjoint(node.next.all_input_nodes):
        neighbours.insert(0, node.next)
    beside = next(filter(_is_recorded, neighbours), None)
    return origin_of(beside, (), lambda _: "")._replace(scope=()) if beside else NO_ORIGIN


def _is_recorded(node: Any) -> bool:
    return node.op == "call_function" and _KEY in node.meta


def _scope(modules: Iterable[tuple[str, Any]], label: Callable[[str], str]) -> tuple[str, ...]:
    """`self.layers[3].fc` gives `layers`, `3.Block` and `fc.Linear`. A list is never called, and so has no class."""
    scope: list[str] = []
    outer = SELF
    for path, kind in modules:
        own = label(path)
        if own and own != outer:
            *holders, name = own.removeprefix(f"{outer}.").removeprefix(f"{SELF}.").split(".")
            scope += [*holders, f"{name}.{_class_name(kind)}"]
            outer = own
    return tuple(scope)


def relative(origin: Origin, caller: Origin) -> Origin:
    """Without the scopes and the frames that the call of its computation has."""
    if caller is NO_ORIGIN or origin is NO_ORIGIN:
        return origin
    scope, stack = origin.scope, origin.stack
    if scope[: len(caller.scope)] == caller.scope:
        scope = scope[len(caller.scope) :]
    for frame in reversed(caller.stack):
        if stack[-1:] != (frame,):
            break
        stack = stack[:-1]
    return origin._replace(scope=scope, stack=stack)

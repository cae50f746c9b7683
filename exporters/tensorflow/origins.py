"""Where an op came from: the scopes that the user or Keras opened, and the user's lines.

    block/dense_1/strided_slice_2/stack    is in block/dense, on its second call

TensorFlow's own functions open scopes too, and it numbers every name that repeats. An op's name does not tell which
is which, so the scopes are recorded as they are opened.
"""

import ast
import contextlib
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

import tensorflow as tf

from graphtool.exporters.tensorflow import private
from graphtool.exporters.tensorflow.layers import Layers
from graphtool.ir import Attributes, Frame, Origin
from graphtool.usercode.frames import FrameMaker, GeneratedFile, stack_of

_BACKWARD = "gradient_tape"


class RecordedOrigins:
    def __init__(self, frames: FrameMaker) -> None:
        self._frames = frames
        self._scopes: dict[tuple[Any, str], str] = {}
        """The name that was asked for, by graph and path."""
        self._layers = Layers(frames)
        self._definitions = functools.cache(_definitions)
        self._frame = functools.cache(self._make_frame)

    @contextlib.contextmanager
    def recording(self, outermost: FrameType, target: str) -> Iterator[None]:
        enter = tf.name_scope.__enter__

        def recorded(scope: Any) -> str:
            path: str = enter(scope)
            if private.is_opened_for_an_op(sys._getframe(1)):
                return path
            given = path.rstrip("/").split("/")
            for asked in reversed(scope.name.rstrip("/").split("/")[-len(given) :]):
                self._scopes[tf.compat.v1.get_default_graph(), "/".join(given)] = asked
                given.pop()
            return path

        def add_generated(conversion: private.ConvertedFunction) -> None:
            code, original, file, lines = conversion
            self._frames.generated[code.co_filename] = GeneratedFile(file, lines, "tf__")
            self._layers.add_conversion(code, original)

        tf.name_scope.__enter__ = recorded
        try:
            with private.conversions_reported_to(add_generated), self._layers.recording(outermost, target):
                yield
        finally:
            tf.name_scope.__enter__ = enter

    def of(self, op: Any, metadata: Attributes) -> Origin:
        parts = op.name.split("/")[:-1]
        recorded = self._layers.of(op)
        phase = recorded.phase
        if _BACKWARD in parts:
            phase = "backward"
            parts = parts[parts.index(_BACKWARD) + 1 :]
        asked = (self._scopes.get((op.graph, "/".join(parts[: end + 1]))) for end in range(len(parts)))
        return Origin(tuple(filter(None, asked)), phase, self._stack(op), (), metadata, recorded.layers)

    def _stack(self, op: Any) -> tuple[Frame, ...]:
        frames = []
        inner_file, is_block = "", False
        for each in reversed(list(op.traceback or ())):
            if each.name == private.GRAPH_BUILDER:
                break
            is_block |= private.runs_blocks(each.filename)
            frame = self._frame(each.filename, each.lineno, each.name)
            if not private.is_tensorflows(each.filename):
                # AutoGraph makes the body of a Python `if` or `for` a function, but its header called nothing.
                frame = None if is_block and each.filename == inner_file else frame
                inner_file, is_block = each.filename, False
            frames.append(frame)
        return stack_of(frames)

    def _make_frame(self, path: str, line: int, function: str) -> Frame | None:
        frame = self._frames.frame(path, line, function)
        # Keras gives each layer a scope, and its frames are mostly wrappers.
        if frame is None or frame.file.startswith(("keras/", "tf_keras/")):
            return None
        # TensorFlow records a method without its class.
        names = [name for first, last, name in self._definitions(path) if first <= line <= last]
        return frame._replace(function=next((n for n in reversed(names) if n.endswith(f".{function}")), function))


def _definitions(path: str) -> list[tuple[int, int, str]]:
    """The first line, the last line and the name of each method in a file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # importing it has given them once
            tree = ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError):
        return []
    return [
        (method.lineno, method.end_lineno or method.lineno, f"{owner.name}.{method.name}")
        for owner in ast.walk(tree)
        if isinstance(owner, ast.ClassDef)
        for method in owner.body
        if isinstance(method, ast.FunctionDef)
    ]

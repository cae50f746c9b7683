"""Say how tracing failed, without the pages that AutoGraph and Keras add to an error."""

import contextlib
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

import tensorflow as tf

from graphtool.errors import GraphtoolError
from graphtool.exporters.tensorflow import private
from graphtool.usercode.failures import CodePlace, users_line
from graphtool.usercode.frames import FrameMaker

_MAX_MESSAGE_LINES = 4
_MAKES_VARIABLE = re.compile(r"singleton tf\.Variables|variables on a non-first call|Unable to lift|not be lifted")
_FROM_KERAS = re.compile(r"Exception encountered when calling .*?\x1b\[1m(.*?)\x1b\[0m.*", re.S)
_HINTS = {
    "has no attribute 'numpy'": "A tensor has no value while tracing. Use TensorFlow's ops, or tf.print to see it.",
    "symbolic tf.Tensor .* to a numpy array": "A tensor has no value while tracing. Use TensorFlow's ops on it.",
    "symbolic `tf.Tensor`.* is not allowed": "The value is not known while tracing. Add --autograph, use tf.cond or "
    "tf.while_loop, or fix it with --static.",
    "Binding inputs to tf.function failed": "Give inputs that fit its input_signature, or give none.",
}
_DEFAULT_HINT = "Add --debug for the full trace of calls."


@contextlib.contextmanager
def explained_failures(frames: FrameMaker) -> Iterator[None]:
    creations: list[list[CodePlace]] = []

    # Some errors about a variable come only after tracing, when the line that made it is off the stack.
    def create(next_creator: Callable[..., Any], **settings: Any) -> Any:
        creations.append(_places(traceback.walk_stack(None), frames))
        return next_creator(**settings)

    try:
        with tf.variable_creator_scope(create):
            yield
    except (GraphtoolError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise _described(error, creations[-1] if creations else [], frames) from None


def _described(error: Exception, last_creation: list[CodePlace], frames: FrameMaker) -> GraphtoolError:
    message, places = private.converted_failure(error) or (f"{type(error).__name__}: {error}", [])
    places += _places(traceback.walk_tb(error.__traceback__), frames)[::-1]
    trace = "".join(traceback.format_exception(error))
    if last_creation and _MAKES_VARIABLE.search(message):
        return GraphtoolError(
            "a tf.Variable is created inside the function" + users_line(last_creation, frames),
            "Create it outside the function, at the top of the module or in __init__, and use assign inside.",
            trace,
        )
    while (inner := _FROM_KERAS.sub(r"\1", message)) != message:
        message = inner
    lines = message.strip().partition("\n\n")[0].splitlines()[:_MAX_MESSAGE_LINES]
    hint = next((text for words, text in _HINTS.items() if re.search(words, message)), _DEFAULT_HINT)
    return GraphtoolError("\n".join(lines) + users_line(places, frames), hint, trace)


def _places(walk: Iterable[tuple[FrameType, int]], frames: FrameMaker) -> list[CodePlace]:
    places = []
    for frame, line in walk:
        path, name = frame.f_code.co_filename, frame.f_code.co_name
        if generated := frames.generated.get(path):
            # The other functions in such a file are blocks, under names that the user never wrote.
            name = name.removeprefix(generated.prefix) if name.startswith(generated.prefix) else ""
        places.append((*frames.original(path, line), name))
    return places

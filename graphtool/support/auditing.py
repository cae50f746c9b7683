"""Run code just before Python opens a file, starts a process and the like."""

import functools
import operator
import sys
from collections.abc import Callable, Mapping
from typing import Any

# Keeping the last of these would keep a frame alive, with all that it holds.
_EVENTS_WITH_FRAMES = ("sys._getframe", "object.__getattr__", "object.__setattr__", "sys._current_frames")


def watch_events(handlers: Mapping[str, Callable[[tuple[Any, ...]], None]]) -> None:
    """Each handler gets its audit event's arguments, for the rest of the process. What it raises stops the operation.

    Every `id()` is an event too, and a hook in Python would make tracing a tenth slower. So the hook sets an attribute
    named after the event, and only the events that have a handler run any code.
    """
    dropped = dict.fromkeys(_EVENTS_WITH_FRAMES, property(fset=operator.is_))  # type: ignore[arg-type]
    watched = {event: _calling(handler) for event, handler in handlers.items()}
    sys.addaudithook(functools.partial(setattr, type("Events", (), dropped | watched)()))


def _calling(handler: Callable[[tuple[Any, ...]], None]) -> property:
    return property(fset=lambda _, details: handler(details))

"""What graphtool can do without, if JAX has changed or our own code fails."""

import contextlib
import signal
import sys
import traceback
from types import TracebackType

from graphtool.errors import GraphtoolError, shorten
from graphtool.ir.syntax import printable

_noted: set[str] = set()


class Feature:
    """An error within `with feature:` ends only that block. The process's first such error is noted."""

    def __init__(self, what: str) -> None:
        self._what = what
        self.is_lost = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if error is None or not is_our_fault(error):
            return False
        self.is_lost = True
        if self._what not in _noted:
            _noted.add(self._what)
            # The user's program may have closed the stream.
            with contextlib.suppress(Exception):
                print(printable(f"Note: {self._what} may be missing: {fault_text(error)}."), file=sys.stderr)
        return True


def is_our_fault(error: BaseException) -> bool:
    """A signal handler of the user's, such as an alarm's, can raise in the middle of our code."""
    if not isinstance(error, Exception):
        return False
    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return not any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def fault_text(error: BaseException) -> str:
    if isinstance(error, GraphtoolError):
        return error.message
    summary = traceback.format_exception_only(error)[0].partition("\n")[0]
    return f"graphtool failed with {shorten(summary, 160)}"

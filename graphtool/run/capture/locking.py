"""Keep a second capture out of a folder. The lock is the operating system's, so a crash releases it."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from graphtool.errors import GraphtoolError

_LOCK = ".graphtool-capture.lock"


@contextlib.contextmanager
def reserved(folder: str) -> Iterator[None]:
    """It leaves nothing behind: neither the lock's file, nor a folder that it made and that is still empty."""
    path = Path(folder).absolute()
    made = [each for each in (path, *path.parents) if not each.exists()]
    lock = filelock.FileLock(path / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        problem = f"another capture is saving in {folder}"
        raise GraphtoolError(problem, "Wait for it to end, or name another folder with -o.") from None
    except OSError as error:
        print(f"Note: cannot write in {folder}: {(error.strerror or str(error)).lower()}.", file=sys.stderr)
    try:
        yield
    finally:
        if lock.is_locked:
            # While it is still held. Whoever has opened the file meanwhile finds it unlinked, and makes a new one.
            with contextlib.suppress(OSError):
                (path / _LOCK).unlink()
            lock.release()
        with contextlib.suppress(OSError):
            for each in made:
                each.rmdir()

"""Copy a git revision into a temporary folder, touching neither the working tree nor the index."""

import collections
import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from graphtool.errors import GraphtoolError
from graphtool.usercode.trace_options import Redirect

_SUBMODULE_MODE = "160000"
_MAX_COPIED_BYTES = 256 * 2**20
_MAX_COPIED_ENTRIES = 2000


@contextlib.contextmanager
def checked_out(revision: str, folder: str) -> Iterator[Redirect]:
    checkout = os.path.realpath(_git(folder, "rev-parse", "--show-toplevel").strip())
    try:
        tree = _git(checkout, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").strip()
    except GraphtoolError:
        hint = "In CI a shallow clone may lack it: fetch it first, or check out with fetch-depth: 0."
        raise GraphtoolError(f"git knows no revision {revision}", hint) from None
    with tempfile.TemporaryDirectory(prefix="graphtool-", ignore_cleanup_errors=True) as scratch:
        copy = os.path.join(os.path.realpath(scratch), os.path.basename(checkout))
        _copy_tree(checkout, tree, copy, os.path.join(scratch, ".index"))
        ignored = _ignored_in(checkout, copy)
        _mirror(ignored, checkout, copy)
        yield Redirect(checkout, copy, tuple(os.path.join(copy, each) for each in ignored))


def _copy_tree(checkout: str, tree: str, copy: str, index: str) -> None:
    """Not by `git archive`, which leaves out what is marked export-ignore."""
    os.makedirs(copy, exist_ok=True)
    whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", f"core.hooksPath={os.devnull}")
    _git(checkout, *whole, "read-tree", tree, index=index)
    _git(checkout, *whole, "checkout-index", "--all", f"--prefix={copy}/", index=index)
    for entry in _git(checkout, "ls-tree", "-r", "-z", tree).split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            about, _, path = entry.partition("\t")
            if Path(checkout, path, ".git").exists():
                _copy_tree(os.path.join(checkout, path), about.split()[2], os.path.join(copy, path), index)


def _ignored_in(checkout: str, copy: str) -> list[str]:
    """Weights, built extensions and generated files belong to no revision, and the old code needs them too."""
    listed = _git(checkout, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").split("\0")
    paths = [os.path.normpath(each) for each in listed if each and "__pycache__" not in each]
    return [each for each in paths if Path(copy, each).parent.is_dir() and not os.path.lexists(Path(copy, each))]


def _mirror(paths: list[str], checkout: str, copy: str) -> None:
    """Copies are safe from any writer. What is past the limits is linked, and the worker copies it before a write."""
    pending, files = collections.deque(paths), []
    entries = len(paths)
    while pending:
        path = pending.popleft()
        source = Path(checkout, path)
        inside = _entries_to_copy(source, _MAX_COPIED_ENTRIES - entries, copy)
        if inside is not None:
            Path(copy, path).mkdir()
            pending += [os.path.join(path, name) for name in inside]
            entries += len(inside)
        elif source.is_file():
            files.append((source.stat().st_size, path))
        else:
            _link(source, Path(copy, path))
    room = _MAX_COPIED_BYTES
    for size, path in sorted(files):
        room -= size
        if room < 0 or not os.access(Path(checkout, path), os.R_OK):
            _link(Path(checkout, path), Path(copy, path))
        else:
            shutil.copy2(Path(checkout, path), Path(copy, path))


def _entries_to_copy(folder: Path, most: int, copy: str) -> list[str] | None:
    """None for what is no folder or has too many, for a virtual environment, and for a folder that holds the copy."""
    try:
        with os.scandir(folder) as found:
            names = [each.name for each in itertools.islice(found, max(most, 0) + 1)]
    except OSError:
        return None
    if len(names) > most or "pyvenv.cfg" in names or Path(copy).is_relative_to(folder.resolve()):
        return None
    return names


def _link(source: Path, link: Path) -> None:
    # Windows may not allow it.
    with contextlib.suppress(OSError):
        link.symlink_to(source)


def _git(folder: str, *arguments: str, index: str | None = None) -> str:
    # A git hook runs with these set to the repository that is being committed to.
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE")
    }
    environment = inherited | {"GIT_OPTIONAL_LOCKS": "0"} | ({"GIT_INDEX_FILE": index} if index else {})
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, capture_output=True, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:
        raise GraphtoolError("--base needs git, which is not on PATH") from None
    if done.returncode:
        raise GraphtoolError(f"--base: git says: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)

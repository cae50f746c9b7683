"""Save graphs in a folder. An earlier capture's are replaced once there is a new one, and no other file is touched."""

import contextlib
import hashlib
import itertools
import json
import os
import re
from pathlib import Path

from graphtool.exporters.files.captured import HEADING, INDEX, CapturedFile, entries_in
from graphtool.support import saving

_LONGEST_NAME = 80


class Folder:
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._saved: dict[str, CapturedFile] = {}
        self._is_index_whole = False

    def save(self, name: str, content: bytes) -> str:
        """The file's name. Equal graphs share one."""
        digest = hashlib.sha256(content).hexdigest()
        if digest in self._saved and (self._path / self._saved[digest].file).exists():
            return self._saved[digest].file
        # Written first, so that a full disk does not cost the earlier capture too.
        draft = self._path / f".graphtool-draft-{os.getpid()}"
        saving.save({str(draft): content})
        try:
            if not self._saved:
                self._remove_earlier_capture()
            entry = self._saved.get(digest) or self._new_entry(name, digest)
            draft.replace(self._path / entry.file)
        finally:
            draft.unlink(missing_ok=True)
        self._list(entry)
        return entry.file

    def _new_entry(self, name: str, digest: str) -> CapturedFile:
        stem = re.sub(r"[^\w-]+", "_", name.strip("<>"))[:_LONGEST_NAME] or "program"
        labels = {entry.label for entry in self._saved.values()}
        label = next(each for each in _numbered(stem, ".") if each not in labels)
        files = (f"{each}.json" for each in _numbered(label, "~"))
        return CapturedFile(label, next(each for each in files if not os.path.lexists(self._path / each)), digest)

    def _list(self, entry: CapturedFile) -> None:
        """After a write that failed, or once the script has deleted it, the index is written anew."""
        index = self._path / INDEX
        can_append = self._is_index_whole and index.exists() and entry.sha256 not in self._saved
        self._saved[entry.sha256], self._is_index_whole = entry, False
        if can_append:
            with open(index, "a") as file:
                file.write(json.dumps(entry._asdict()) + "\n")
        else:
            rows = [HEADING, *(each._asdict() for each in self._saved.values())]
            saving.save({str(index): "".join(json.dumps(row) + "\n" for row in rows).encode()})
        self._is_index_whole = True

    def _remove_earlier_capture(self) -> None:
        """A file that has been edited since is no longer ours."""
        for entry in entries_in(str(self._path)):
            file = self._path / entry.file
            with contextlib.suppress(OSError):
                if hashlib.sha256(file.read_bytes()).hexdigest() == entry.sha256:
                    file.unlink()


def _numbered(stem: str, mark: str) -> "itertools.chain[str]":
    return itertools.chain([stem], (f"{stem}{mark}{number}" for number in itertools.count(2)))

"""The list of its own files that `capture` keeps in its folder: a line of JSON for each, after a heading."""

import json
import os
from typing import NamedTuple

from graphtool.errors import GraphtoolError
from graphtool.exporters.files.module_choice import ModuleChoice

INDEX = "graphtool-capture.jsonl"
HEADING = {"graphtool": "capture", "schema": 1}


class CapturedFile(NamedTuple):
    label: str
    """The function's name, and a number from its second program on."""
    file: str
    sha256: str


def entries_in(folder: str) -> list[CapturedFile]:
    path = os.path.join(folder, INDEX)
    try:
        with open(path, "rb") as index:
            heading, *rows = [json.loads(line) for line in index if line.endswith(b"\n")]
        entries = [CapturedFile(*(row[key] for key in CapturedFile._fields)) for row in rows]
        is_ours = heading == HEADING and all(type(part) is str for entry in entries for part in entry)
        if is_ours and all(os.path.basename(entry.file) == entry.file for entry in entries):
            return entries
    except FileNotFoundError:
        return []
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise GraphtoolError(f"{path} is damaged, or is not graphtool's", "Remove it, or use another folder.")


def captured_in(folder: str) -> list[ModuleChoice]:
    paths = {entry.label: os.path.join(folder, entry.file) for entry in entries_in(folder)}
    return [
        ModuleChoice(label, label, label, "", "jaxpr", os.path.getsize(path), path)
        for label, path in paths.items()
        if os.path.isfile(path)
    ]

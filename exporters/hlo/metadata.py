"""Turn an instruction's `metadata={…}` into an origin, from either of the two ways that HLO records source lines."""

import contextlib
import functools
import re
from collections.abc import Iterator

from graphtool.exporters.op_names import read_op_name
from graphtool.ir import Frame, Layer, Origin
from graphtool.support.brackets import STRING, group_pattern
from graphtool.usercode.frames import FrameMaker, stack_and_layers, stack_of

_FIELD = re.compile(rf'(\w++)\s*=\s*({STRING}|{group_pattern(1)}|[^\s,}}"]++)', re.S)
_ESCAPE = re.compile(rb"\\(?:([0-3]?[0-7]{1,2})|x([0-9a-fA-F]{1,2})|(.))", re.S)
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
_POSITIONS = ("source_", "stack_frame_id")
_MAX_FRAMES = 200

TABLES = ("FileNames", "FunctionNames", "FileLocations", "StackFrames")

_collections: list[list["MetadataOrigins"]] = []


@contextlib.contextmanager
def origins_read() -> Iterator[list["MetadataOrigins"]]:
    """Those of each text that is parsed meanwhile. XLA's log cites a module's tables of frames, which the IR drops."""
    _collections.append([])
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


def unquote(text: str) -> str:
    """XLA escapes as C does, and writes other alphabets as UTF-8 bytes in octal."""
    if not text.startswith('"'):
        return text
    if "\\" not in text:
        return text[1:-1]
    return _ESCAPE.sub(_unescape, text[1:-1].encode(errors="replace")).decode(errors="replace")


def _unescape(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, char = escape.groups()
    if char:
        return _NAMED_ESCAPES.get(char, char)
    return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])


def _fields(text: str) -> dict[str, str]:
    return {key: unquote(value) for key, value in _FIELD.findall(text)}


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 19 else 0


class MetadataOrigins:
    def __init__(self, frames: FrameMaker) -> None:
        self._frames = frames
        self.tables: dict[str, dict[int, str]] = {name: {} for name in TABLES}
        self._origins: dict[str, Origin] = {}
        self._stacks: dict[int, tuple[tuple[Frame, ...], tuple[Layer, ...]]] = {}
        self._parent_offset: int | None = None
        self._row = functools.cache(self._read_row)
        for collection in _collections:
            collection.append(self)

    def origin(self, metadata: str) -> Origin:
        if metadata not in self._origins:
            fields = _fields(metadata)
            stack, layers = self._stack(_number(fields.get("stack_frame_id")))
            if not stack and (file := fields.get("source_file")):
                stack = stack_of([self._frames.frame(file, _number(fields.get("source_line")))])
            kept = tuple(field for field in fields.items() if not field[0].startswith(_POSITIONS))
            self._origins[metadata] = Origin(*read_op_name(fields.get("op_name", "")), stack, (), kept, layers)
        return self._origins[metadata]

    def _stack(self, innermost: int) -> tuple[tuple[Frame, ...], tuple[Layer, ...]]:
        if innermost not in self._stacks:
            frames: list[Frame | None] = []
            row = innermost
            # Some ids point nowhere. A parent always comes before its child, so a loop in the table ends the walk.
            while row in self.tables["StackFrames"] and len(frames) < _MAX_FRAMES:
                frame, parent = self._row(row)
                frames.append(frame)
                row = parent if parent < row else 0
            self._stacks[innermost] = stack_and_layers(frames)
        return self._stacks[innermost]

    def _read_row(self, row: int) -> tuple[Frame | None, int]:
        """A frame, and the row of its caller."""
        fields = _fields(self.tables["StackFrames"][row])
        frame = self._frame(_number(fields.get("file_location_id")))
        return frame, _number(fields.get("parent_frame_id")) - self._offset()

    def _offset(self) -> int:
        """XLA prints `parent_frame_id` one too high, which shows in the first frame naming itself."""
        if self._parent_offset is None:
            first = _fields(self.tables["StackFrames"].get(1, ""))
            self._parent_offset = int(first.get("parent_frame_id") == "1")
        return self._parent_offset

    def _frame(self, location: int) -> Frame | None:
        fields = _fields(self.tables["FileLocations"].get(location, ""))
        file = self.tables["FileNames"].get(_number(fields.get("file_name_id")))
        function = self.tables["FunctionNames"].get(_number(fields.get("function_name_id")), "")
        return self._frames.frame(unquote(file), _number(fields.get("line")), unquote(function)) if file else None

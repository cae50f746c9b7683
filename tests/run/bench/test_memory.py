import os
from pathlib import Path

import pytest

from graphtool.run.bench.engines.memory import TooLargeError, require_room


def test_room_is_checked_where_the_system_tells_it():
    with pytest.raises(TooLargeError):
        require_room("the inputs", 1 << 60)


def test_nothing_is_refused_where_the_system_does_not(monkeypatch):
    def missing(path):
        raise FileNotFoundError(path)

    with monkeypatch.context() as windows:
        windows.delattr(os, "sysconf")
        windows.setattr(Path, "read_text", missing)
        assert require_room("the inputs", 1 << 60) is None

import jax
import pytest

from graphtool.exporters.private import features


@pytest.fixture(autouse=True)
def nothing_noted_yet(monkeypatch):
    monkeypatch.setattr(features, "_noted", set())


@pytest.fixture(scope="module", autouse=True)
def no_body_is_left_without_its_marks():
    yield
    jax.clear_caches()

"""Flax lags behind the newest JAX. Without it a test is skipped where it first uses Flax, and its neighbours run."""

import importlib
import importlib.util

import pytest


class _Skipping:
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.skip("needs Flax")


def needing_flax(module):
    return importlib.import_module(module) if importlib.util.find_spec("flax") else _Skipping()


nn = needing_flax("flax.linen")
nnx = needing_flax("flax.nnx")
flax_models = needing_flax("tests.programs.flax_models")
resnet = needing_flax("sample_programs.resnet")

"""The engines that take NumPy arrays. Neither may get any help from JAX."""

import functools
import re
from collections.abc import Callable, Mapping, MutableSequence
from types import FunctionType
from typing import Any

import jax

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.standins import in_numpy, is_numbas
from graphtool.run.bench.engines.engine import Engine, compilations, timed
from graphtool.run.bench.engines.inputs import HostArray
from graphtool.usercode.extras import missing_extra
from graphtool.usercode.failures import describe_failure, users_line
from graphtool.usercode.frames import FrameMaker

_STAGE_LINES = ("Failed in ", "During: ", "File ")


class Numpy(Engine):
    def place(self, each: HostArray) -> Any:
        return each.on_host()

    def build(self) -> None:
        if transforms := self.job.options.transforms:
            raise GraphtoolError(f"--transform {transforms[0]} needs a JAX engine")
        self.arrays = list(map(self.place, self.job.inputs.arrays))

    def first_call(self, call: Callable[[], Any]) -> Any:
        refusal, before = "it calls JAX for something that NumPy cannot stand in for", compilations.count
        try:
            with jax.transfer_guard_host_to_device("disallow_explicit"):
                result = call()
        except jax.errors.JaxRuntimeError as error:
            place = describe_failure(error, self.job.frames).message.partition("\n  at ")
            raise GraphtoolError(refusal + "".join(place[1:])) from None
        if compilations.count > before or any(isinstance(each, jax.Array) for each in jax.tree.leaves(result)):
            raise GraphtoolError(refusal)
        return result


class Numba(Numpy):
    def build(self) -> None:
        super().build()
        if not is_numbas(self.function):
            raise GraphtoolError("Numba compiles only a plain Python function of yours")
        # Numba's own start-up is no part of compiling this function.
        _numba().njit(lambda: 0)()

    def first_call(self, call: Callable[[], Any]) -> Any:
        from numba.core import errors, event

        spent: list[float] = []
        try:
            with event.install_timer("numba:compile", spent.append):
                result, seconds = timed(functools.partial(super().first_call, call))
        except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
            raise GraphtoolError(f"Numba cannot compile it: {_gist(str(error), self.job.frames)}") from None
        self.setup.compile_s = sum(spent) or None
        self.setup.first_call_s = seconds - sum(spent)
        return jax.tree.map(_plain, result)


def _plain(leaf: Any) -> Any:
    """Numba returns containers of its own, which JAX would take for leaves."""
    if isinstance(leaf, Mapping):
        return jax.tree.map(_plain, dict(leaf))
    return jax.tree.map(_plain, list(leaf)) if isinstance(leaf, MutableSequence) else leaf


def in_numba(frames: FrameMaker) -> Callable[[Any], Any]:
    numba = _numba()

    def replace(value: Any) -> Any:
        if is_numbas(value):
            return value
        value = in_numpy(value)
        is_users = type(value) is FunctionType and frames.is_users(value.__code__.co_filename)
        return numba.njit(value) if is_users else value

    return replace


def _numba() -> Any:
    try:
        import numba
    except ModuleNotFoundError:
        raise missing_extra("numba") from None
    return numba


def _gist(message: str, frames: FrameMaker) -> str:
    message = re.sub(r"\x1b\[[\d;]*m", "", message)
    causes = [line.strip() for line in message.splitlines() if line.strip() and not line.startswith(_STAGE_LINES)]
    places = [(file, int(line), "") for file, line in re.findall(r'File "(.*)", line (\d+)', message)]
    cause = " ".join(causes[:2]) if causes[0].endswith(":") else causes[0]
    return re.sub(r" from '[^']*'| at 0x[0-9a-f]+", "", cause) + users_line(places, frames)

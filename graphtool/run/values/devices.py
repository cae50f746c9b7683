"""Run a `shard_map`: its body once for each device, on that device's part of the operands.

Each device has a thread, so that it can wait at a collective wherever in loops and calls that is. Only one thread runs
at a time, in the order of the devices, so every run finds the same origins.
"""

import itertools
import threading
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from graphtool.errors import GraphtoolError
from graphtool.run.values.held import Array, RunValue, joined, part
from graphtool.run.values.ledger import Moment, Runner
from graphtool.run.values.plan import PlannedOp


class Team:
    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.places = [dict(zip(sizes, each, strict=True)) for each in itertools.product(*map(range, sizes.values()))]
        self._turns = [threading.Semaphore(0) for _ in self.places]
        self._running = list(range(len(self.places)))
        self._posted: dict[Hashable, dict[int, Any]] = {}
        self._waits = 0
        self._error: BaseException | None = None

    def group(self, device: int, axes: Sequence[str]) -> list[int]:
        """Those that differ from it only on these axes, the first axis counting slowest."""
        ranges = [range(self.sizes[axis]) for axis in axes]
        places = (self.places[device] | dict(zip(axes, each, strict=True)) for each in itertools.product(*ranges))
        return [int(np.ravel_multi_index(tuple(each.values()), tuple(self.sizes.values()))) for each in places]

    def exchange(self, device: int, key: Hashable, value: Any, group: Sequence[int]) -> list[Any]:
        """What each of the group gives under this key."""
        for each in group:
            self._posted.setdefault((key, each), {})[device] = value
        self._waits = 0
        while len(self._posted[key, device]) < len(group):
            self._waits += 1
            if self._error or self._waits > 2 * len(self.places):
                raise GraphtoolError("the devices of a shard_map wait at different collectives, and would never finish")
            self._turns[self._after(device)].release()
            self._turns[device].acquire()
        posted = self._posted.pop((key, device))
        return [posted[each] for each in group]

    def _after(self, device: int) -> int:
        return next((each for each in self._running if each > device), self._running[0])

    def run(self, jobs: Sequence[Any]) -> list[Any]:
        results: list[Any] = [None] * len(jobs)
        has_x64 = jax.config.values["jax_enable_x64"]

        def work(device: int) -> None:
            self._turns[device].acquire()
            try:
                if not self._error:
                    with np.errstate(all="ignore"), jax.enable_x64(has_x64):
                        results[device] = jobs[device]()
            except BaseException as error:
                self._error = self._error or error
            self._running.remove(device)
            if self._running:
                self._turns[self._after(device)].release()

        threads = [threading.Thread(target=work, args=(device,), daemon=True) for device in range(len(jobs))]
        for thread in threads:
            thread.start()
        self._turns[0].release()
        for thread in threads:
            thread.join()
        if self._error:
            raise self._error
        return results


class Seat(NamedTuple):
    team: Team
    device: int


def run(step: PlannedOp, operands: Sequence[RunValue], moment: Moment, run_body: Runner) -> list[RunValue]:
    params = step.equation.params
    if any(spec.unreduced for spec in (*params["in_specs"], *params["out_specs"])):
        raise GraphtoolError("values cannot run a shard_map whose operands or results are unreduced")
    team = Team({axis: size for axis, size in params["mesh"].shape.items() if axis in params["newly_manual_axes"]})
    jobs = []
    for device, place in enumerate(team.places):
        shards = [_shard(each, spec, team, device) for each, spec in zip(operands, params["in_specs"], strict=True)]
        there = Moment(moment.trips, (*moment.device, *place.items()), (*moment.seats, Seat(team, device)))
        jobs.append(partial(run_body, step.bodies[0], shards, there))
    results = team.run(jobs)
    return [
        _whole([each[which] for each in results], _axes(spec, team), team, 0)
        for which, spec in enumerate(params["out_specs"])
    ]


def _axes(spec: Any, team: Team) -> list[tuple[int, list[str]]]:
    """Each dimension that is split, and the manual axes that split it."""
    named = (each if isinstance(each, tuple) else (each,) for each in spec)
    manual = ([axis for axis in each if axis in team.sizes] for each in named)
    return [(dimension, axes) for dimension, axes in enumerate(manual) if axes]


def piece(array: Array, index: int, count: int, dimension: int) -> Array:
    return np.split(array, count, dimension)[index]


def _shard(value: RunValue, spec: Any, team: Team, device: int) -> RunValue:
    for dimension, axes in _axes(spec, team):
        if isinstance(value.array, jax.Ref):
            raise GraphtoolError("values cannot run a shard_map that splits a ref")
        group = team.group(device, axes)
        value = part(value, partial(piece, index=group.index(device), count=len(group), dimension=dimension))
    return value


def _whole(shards: Sequence[RunValue], splits: Sequence[tuple[int, list[str]]], team: Team, device: int) -> RunValue:
    """Along an axis that the spec does not name, the first device's value stands for all."""
    if not splits:
        return shards[device]
    (dimension, axes), *rest = splits
    parts = [_whole(shards, rest, team, each) for each in team.group(device, axes)]
    return joined(parts, partial(np.concatenate, axis=dimension))

"""Make JAX list a chip's devices as its own, so that the user's code builds its mesh from them as usual.

They can be compiled for and hold nothing. Whatever runs at once, such as `jnp.arange(3)` on import, runs on the CPU.
"""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
from jax.experimental import topologies
from jax.extend.core import take_current_trace

from graphtool.errors import GraphtoolError, shorten
from graphtool.exporters.chips.catalogue import TPUS, ChipRequest, requested
from graphtool.ir.report import Chip

_CHIPS_IN_A_HOST = (2, 2, 1)
_ALIASES = {"tpu": ("tpu",), "cuda": ("cuda", "gpu")}


class AbsentChip:
    def __init__(self, request: ChipRequest) -> None:
        self._request = request
        self.meshes: dict[Any, Any] = {}
        """Those that were set, by their abstract forms."""

    @cached_property
    def _found(self) -> tuple[list[Any], Chip]:
        """Not before it is needed, since the user's module may still set XLA's flags."""
        request = self._request
        try:
            return _tpus(request) if request.platform == "tpu" else _gpus(request)
        except (RuntimeError, ValueError, NotImplementedError) as error:
            problem = f"the compiler cannot describe {request.name}: {shorten(str(error), 300)}"
            raise GraphtoolError(problem, "Check its size, and that the plugin's version is JAX's.") from None

    @property
    def devices(self) -> list[Any]:
        return list(self._found[0])

    @property
    def chip(self) -> Chip:
        return self._found[1]._replace(devices=len(self.devices))

    def on_devices(self, sharding: Any) -> Any:
        """A traced value knows only the shape of its mesh."""
        mesh = getattr(sharding, "mesh", None)
        return sharding.update(mesh=self.meshes[mesh]) if mesh in self.meshes else sharding

    def instead_of(self, usual: Callable[..., Any], answer: Callable[[], Any]) -> Callable[..., Any]:
        """A question about another backend, such as the CPU, still gets the true answer."""
        signature = inspect.signature(usual)

        def asked(*args: Any, **kwargs: Any) -> Any:
            backend = signature.bind(*args, **kwargs).arguments.get("backend")
            is_ours = backend is None or backend in _ALIASES[self._request.platform]
            return answer() if is_ours else usual(*args, **kwargs)

        return asked


_standing_in: list[AbsentChip] = []


def stand_in(chip: str) -> None:
    """For the rest of the process."""
    absent = AbsentChip(requested(chip))
    _standing_in[:] = [absent]
    # `make_mesh` and `mesh_utils` ask this module, and JAX runs things on the first of its `local_devices`.
    backends: Any = inspect.getmodule(jax.devices)
    real = jax.local_devices
    backends.local_devices = lambda process_index=None, backend=None: real(process_index, backend or "cpu")
    backends.devices = jax.devices = absent.instead_of(jax.devices, lambda: absent.devices)
    backends.device_count = jax.device_count = absent.instead_of(jax.device_count, lambda: len(absent.devices))
    jax.local_devices = absent.instead_of(jax.local_devices, lambda: absent.devices)
    jax.local_device_count = absent.instead_of(jax.local_device_count, lambda: len(absent.devices))
    jax.default_backend = lambda: absent.devices[0].platform
    jax.device_put = _placing_shapes(jax.device_put, absent)
    jax.set_mesh.__init__ = _even_while_tracing(jax.set_mesh.__init__, absent)  # type: ignore[method-assign]


def is_standing_in() -> bool:
    return bool(_standing_in)


def standing_in() -> AbsentChip:
    if not _standing_in:
        problem = "a chip takes the place of JAX's devices, which cannot be done in a running program"
        raise GraphtoolError(problem, 'Name the target as "module:function".')
    return _standing_in[0]


def _placing_shapes(usual: Callable[..., Any], absent: AbsentChip) -> Callable[..., Any]:
    """An array that is put on the chip outside any trace becomes its shape, with that sharding."""

    def sharding_on_chip(place: Any) -> Any:
        if isinstance(place, jax.P) and isinstance(mesh := jax.sharding.get_mesh(), jax.sharding.Mesh):
            place = jax.NamedSharding(mesh, place)
        elif isinstance(place, jax.Device):
            place = jax.sharding.SingleDeviceSharding(place)
        is_concrete = isinstance(place, jax.sharding.Sharding) and not isinstance(
            getattr(place, "mesh", None), jax.sharding.AbstractMesh
        )
        return place if is_concrete and not place.device_set.isdisjoint(absent.devices) else None

    def placed(place: Any, tree: Any) -> Any:
        if (sharding := sharding_on_chip(place)) is None:
            return usual(tree, place)
        types = jax.tree.map(jax.typeof, tree)
        return jax.tree.map(
            lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=sharding, weak_type=each.weak_type),
            types,
        )

    def device_put(x: Any, device: Any = None, **options: Any) -> Any:
        if _is_tracing() or not any(sharding_on_chip(each) for each in jax.tree.leaves(device)):
            return usual(x, device, **options)
        return jax.tree.map(placed, device, x, is_leaf=lambda each: each is None)

    return device_put


def _even_while_tracing(usual: Callable[..., None], absent: AbsentChip) -> Callable[..., None]:
    """Inputs are usually made under `set_mesh`. Here they can only be traced, where JAX would refuse it."""

    def set_mesh(context: Any, mesh: Any) -> None:
        with jax.core.eval_context():
            usual(context, mesh)
        if mesh is not None:
            absent.meshes[mesh.abstract_mesh] = mesh

    return set_mesh


def _is_tracing() -> bool:
    with take_current_trace() as trace:
        return type(trace).__name__ != "EvalTrace"


def _tpus(request: ChipRequest) -> tuple[list[Any], Chip]:
    tpu, size = TPUS[request.name], (*request.size, 1)[:3]
    options: dict[str, Any] = {"chip_config_name": "megacore"} if tpu.has_joined_cores else {}
    if (in_a_host := tuple(map(min, size, _CHIPS_IN_A_HOST))) != _CHIPS_IN_A_HOST:
        options["chips_per_host_bounds"] = in_a_host
    name = f"{request.name}:{'x'.join(map(str, request.size))}"
    return topologies.get_topology_desc(name, "tpu", **options).devices, tpu.chip


def _gpus(request: ChipRequest) -> tuple[list[Any], Chip]:
    from graphtool.exporters.chips.gpu_config import config_of

    text, chip = config_of(request.name)
    hosts, gpus = request.size
    # Only the GPUs of one host share a fast link, so each host is a partition.
    return topologies.get_topology_desc(platform="cuda", target_config=text, topology=f"{hosts}x1x{gpus}").devices, chip

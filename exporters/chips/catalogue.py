"""What `--chip` can name. The figures are the makers' own, for one device as JAX counts them, and for dense matmuls."""

import math
import re
from typing import Any, NamedTuple

from graphtool.errors import GraphtoolError, did_you_mean, shorten
from graphtool.ir.report import Chip

GIB, MIB = 1 << 30, 1 << 20
CONFIG_SUFFIXES = (".pbtxt", ".txtpb")
_GPUS_IN_A_HOST = 8
_MAX_DEVICES = 65_536


class Tpu(NamedTuple):
    chip: Chip
    axes: int
    """Of its network."""
    accelerator: str
    """The cloud's name for it."""
    devices_in_a_chip: int = 1
    has_joined_cores: bool = False


class Gpu(NamedTuple):
    chip: Chip
    capability: tuple[int, int]
    cores: int
    clock_ghz: float
    shared_kib: int
    """Of each core."""
    links: int
    fpus: int = 128
    threads: int = 2048


def _chip(name: str, platform: str, memory: int, tera_bytes: float, cache: int, tera_flops: dict[int, float]) -> Chip:
    flops = {bits: rate * 1e12 for bits, rate in tera_flops.items()}
    return Chip(name, platform, 1, memory, tera_bytes * 1e12, cache, flops)


def _tpu(name: str, memory_gib: int, tera_bytes: float, cache_mib: int, tera_flops: dict[int, float]) -> Chip:
    """By default a TPU rounds the factors of an f32 matmul to bf16."""
    return _chip(name, "tpu", memory_gib * GIB, tera_bytes, cache_mib * MIB, {32: tera_flops[16]} | tera_flops)


def _gpu(name: str, memory: int, tera_bytes: float, cache: int, tera_flops: dict[int, float]) -> Chip:
    """The rate for 32 bits is that of TF32."""
    return _chip(f"NVIDIA {name}", "cuda", memory, tera_bytes, cache, tera_flops)


TPUS = {
    "v2": Tpu(_tpu("TPU v2", 8, 0.358, 16, {16: 23}), 2, "v2", devices_in_a_chip=2),
    "v3": Tpu(_tpu("TPU v3", 16, 0.45, 16, {16: 70}), 2, "v3", devices_in_a_chip=2),
    "v4": Tpu(_tpu("TPU v4", 32, 1.23, 160, {16: 275}), 3, "v4", has_joined_cores=True),
    "v5e": Tpu(_tpu("TPU v5e", 16, 0.82, 128, {16: 197, 8: 394, 4: 788}), 2, "v5litepod"),
    "v5p": Tpu(_tpu("TPU v5p", 95, 2.765, 128, {16: 459, 8: 918, 4: 1840}), 3, "v5p", has_joined_cores=True),
    "v6e": Tpu(_tpu("TPU v6e", 32, 1.64, 128, {16: 920, 8: 1840, 4: 3680}), 2, "v6e"),
    "tpu7x": Tpu(_tpu("TPU7x", 96, 3.7, 64, {16: 1155, 8: 2307}), 3, "tpu7x", devices_in_a_chip=2),
}
_A100 = {32: 156.0, 16: 312, 8: 624, 4: 1248}
_H100 = {32: 495.0, 16: 990, 8: 1979}
_B200 = {32: 1125.0, 16: 2250, 8: 4500, 4: 9000}
_GB200 = {32: 1250.0, 16: 2500, 8: 5000, 4: 10000}
GPUS = {
    "a100": Gpu(_gpu("A100-SXM4-80GB", 85_100_068_864, 2.039, 40 * MIB, _A100), (8, 0), 108, 1.41, 164, 12, fpus=64),
    "a100-40gb": Gpu(
        _gpu("A100-SXM4-40GB", 42_298_834_944, 1.5552, 40 * MIB, _A100), (8, 0), 108, 1.41, 164, 12, fpus=64
    ),
    "h100": Gpu(_gpu("H100 80GB HBM3", 84_942_979_072, 3.35232, 50 * MIB, _H100), (9, 0), 132, 1.98, 228, 18),
    "h200": Gpu(_gpu("H200 141GB HBM3e", 151_397_597_184, 4.8, 50 * MIB, _H100), (9, 0), 132, 1.98, 228, 18),
    "b200": Gpu(_gpu("B200", 191_502_876_672, 7.67232, 132_644_864, _B200), (10, 0), 148, 1.965, 228, 18),
    "gb200": Gpu(_gpu("GB200", 197_897_617_408, 7.928064, 135_528_448, _GB200), (10, 0), 152, 2.062, 228, 18),
}


class ChipRequest(NamedTuple):
    name: str
    """A key of `TPUS` or `GPUS`, or the path of a GPU's configuration."""
    size: tuple[int, ...]
    """A TPU's chips along each axis, or hosts and the GPUs in each."""

    @property
    def platform(self) -> str:
        return "tpu" if self.name in TPUS else "cuda"

    @property
    def devices(self) -> int:
        return math.prod(self.size) * (TPUS[self.name].devices_in_a_chip if self.name in TPUS else 1)


def requested(text: str) -> ChipRequest:
    name, _, size = (text, "", "") if text.endswith(CONFIG_SUFFIXES) or ":" not in text else text.rpartition(":")
    if not name.endswith(CONFIG_SUFFIXES) and (name := name.lower()) not in TPUS | GPUS:
        known = f"Give one of {', '.join(TPUS | GPUS)}, or a dump's gpu_target_config.pbtxt."
        raise GraphtoolError(f"there is no chip {shorten(name)}", did_you_mean(name, [*TPUS, *GPUS], known))
    is_valid = re.fullmatch(r"(?:[1-9]\d{0,4}(?:x[1-9]\d{0,4})*)?", size)
    numbers = tuple(map(int, size.split("x"))) if is_valid and size else ()
    request = ChipRequest(name, _tpu_size(name, numbers) if name in TPUS else _gpu_size(numbers))
    if not (is_valid and request.size and request.devices <= _MAX_DEVICES):
        example = {2: "2x4", 3: "2x2x2"}[TPUS[name].axes] if name in TPUS else "8, or 4x8 for four hosts"
        raise GraphtoolError(f"--chip cannot have the size {shorten(size)}", f"Write it as in {name}:{example}.")
    return request


def _tpu_size(name: str, numbers: tuple[int, ...]) -> tuple[int, ...]:
    axes = TPUS[name].axes
    return (1,) * axes if numbers in ((), (1,)) else numbers if len(numbers) == axes else ()


def _gpu_size(numbers: tuple[int, ...]) -> tuple[int, ...]:
    if len(numbers) > 1:
        return numbers if len(numbers) == 2 else ()
    (gpus,) = numbers or (1,)
    return (1, gpus) if gpus % _GPUS_IN_A_HOST else (gpus // _GPUS_IN_A_HOST, _GPUS_IN_A_HOST)


def implied_by(chip: str, platform: str | None, devices: int | None) -> dict[str, Any]:
    """The options that `--chip` settles. The user may repeat them, but not contradict them."""
    request = requested(chip)
    for flag, given, implied in (("--platform", platform, request.platform), ("--devices", devices, request.devices)):
        if given not in (None, implied):
            raise GraphtoolError(f"--chip {chip} means {flag} {implied}, and not {given}", f"Leave out {flag}.")
    return {"platform": request.platform, "devices": request.devices}

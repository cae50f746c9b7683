"""Find a chip's compiler, and give it the environment in which it works alone. Nothing here loads it."""

import importlib.util

from graphtool.exporters.options import Hardware
from graphtool.usercode.extras import missing_extra

_PACKAGES = {"tpu": ("libtpu",), "cuda": ("jax_cuda12_plugin", "jax_cuda13_plugin")}


def environment_for_hardware(hardware: Hardware, is_compiled: bool) -> dict[str, str]:
    """For a worker. Only compiling for a real accelerator needs JAX to open one."""
    environment = {}
    if hardware.platform == "cpu" or hardware.chip or not is_compiled:
        environment["JAX_PLATFORMS"] = "cpu"
    if hardware.chip:
        environment |= environment_for_chip(hardware.chip)
    elif hardware.devices:
        environment["JAX_NUM_CPU_DEVICES"] = str(hardware.devices)
    return environment


def environment_for_chip(chip: str) -> dict[str, str]:
    from graphtool.exporters.chips.catalogue import TPUS, requested

    request = requested(chip)
    if not any(map(importlib.util.find_spec, _PACKAGES[request.platform])):
        raise missing_extra(request.platform)
    if request.platform == "cuda":
        return {}
    # What libtpu would otherwise ask the cloud's metadata server. Every worker already forbids it to ask.
    return {
        "TPU_ACCELERATOR_TYPE": f"{TPUS[request.name].accelerator}-8",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_WORKER_ID": "0",
        "TPU_LOG_DIR": "disabled",
        # The two sides of a diff compile at once.
        "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    }

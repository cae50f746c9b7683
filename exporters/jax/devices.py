"""Find the devices that a program is compiled for."""

from typing import Any

import jax

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.absent_chip import standing_in
from graphtool.exporters.options import Hardware


def devices_of(hardware: Hardware) -> list[Any]:
    if hardware.chip:
        return standing_in().devices
    try:
        return jax.devices(hardware.platform)
    except RuntimeError:
        # JAX would compile for the CPU instead, and say nothing.
        problem = f"--stage optimized needs a real {hardware.platform} device, and JAX finds none here"
        raise GraphtoolError(problem, "--stage hlo and stablehlo lower for it with no device.") from None

"""Terms are nearly collinear, so all the work here is in float64."""

import contextlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jaxsaxs.arrays import array_module, is_traced


@contextlib.contextmanager
def on_host_in_float64() -> Iterator[None]:
    """The searches are many small steps, which suit a CPU whatever else the machine has."""
    with jax.enable_x64(True), jax.default_device(jax.local_devices(backend="cpu")[0]):
        yield


def float64_module(*trees: Any) -> ModuleType:
    """As `array_module`, but a transformation in float32 is refused."""
    if is_traced(*trees) and jnp.result_type(float) != jnp.float64:
        raise TypeError(
            "pKa fits need float64. Call the transformed function inside "
            "`with jax.enable_x64(True):`, or set JAX_ENABLE_X64=1."
        )
    return array_module(*trees)

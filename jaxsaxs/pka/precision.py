"""Terms are nearly collinear, so all the work here is in float64."""

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def on_host_in_float64() -> Iterator[None]:
    """The searches are many small steps, which suit a CPU whatever else the machine has."""
    with jax.enable_x64(True), jax.default_device(jax.local_devices(backend="cpu")[0]):
        yield

"""Array types, and the rule for precision: a plain call runs in float64 and returns NumPy."""

from types import ModuleType
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

# Results are NumPy arrays after a plain call and JAX arrays under a transformation.
AnyArray: TypeAlias = jax.Array | np.ndarray


def is_traced(*trees: Any) -> bool:
    """Whether any leaf is under `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def array_module(*trees: Any) -> ModuleType:
    """`jax.numpy` under a transformation, else NumPy, which has float64 and compiles nothing."""
    return jnp if is_traced(*trees) else np

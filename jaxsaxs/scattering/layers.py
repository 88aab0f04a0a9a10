"""The hydration layers that a forward model may have. Each kernel knows how to place them."""

from typing import TypeAlias

import equinox as eqx
import numpy as np
from jaxtyping import Float


class UniformLayer(eqx.Module):
    """Fills the space where the nearest heavy atom is 2 Å to 2 Å + `thickness` away."""

    thickness: float = eqx.field(static=True)
    most_cells: int = eqx.field(static=True)  # JAX needs a fixed number of sites


class ExposedAtoms(eqx.Module):
    """Sits on the atoms, in proportion to their solvent-accessible surface."""

    radii: Float[np.ndarray, " atom"]


Layer: TypeAlias = UniformLayer | ExposedAtoms | None

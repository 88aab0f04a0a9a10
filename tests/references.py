"""Slow, plain calculations that share no code with the package."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax, xlogy


def assert_within(q, found, expected, *, to_03, to_05):
    """Relative errors of each conformer's curve, up to q = 0.3 and up to q = 0.5."""
    error = np.abs(np.asarray(found) / expected - 1)
    assert error[..., q <= 0.3001].max() <= to_03
    assert error[..., q <= 0.5001].max() <= to_05


def debye(positions, amplitudes, q):
    """Σ f_i f_j sin(qr)/qr, for amplitudes[atom, q]."""
    distances = cdist(positions, positions)
    return np.array(
        [f @ np.sinc(k * distances / np.pi) @ f for k, f in zip(q, amplitudes.T, strict=True)]
    )


def foxs_intensity(reference, name, radius_scale, contrast):
    """FoXS's own partial profiles, combined in its order and with its signs."""
    p = reference[name].astype(float).transpose(1, 0, 2)
    c, c2, radius = radius_scale, contrast / 13.5, reference[f"{name}_mean_radius"]
    g = c**3 * np.exp(-(radius**2) * (c**2 - 1) * reference["q"] ** 2 / (4 * np.pi))
    return p[0] + g**2 * p[1] - g * p[2] + c2**2 * p[3] + c2 * p[4] - g * c2 * p[5]


def scale_and_offset(average, curve):
    size = np.abs(average).max()
    design = np.column_stack([average / size, np.ones_like(average)]) / curve.sigma[:, None]
    scale, offset = np.linalg.lstsq(design, curve.intensity / curve.sigma, rcond=None)[0]
    return scale / size, offset


def objective(weights, profiles, curve, theta, prior, fitted=True):
    average = weights @ profiles
    scale, offset = scale_and_offset(average, curve) if fitted else (1, 0)
    residuals = (scale * average + offset - curve.intensity) / curve.sigma
    return residuals @ residuals / 2 + theta * xlogy(weights, weights / prior).sum()


def published_iteration(profiles, curve, theta, rounds):
    """iBME with SciPy's L-BFGS on the dual, run to rounding error."""
    weights = np.full(len(profiles), 1 / len(profiles))
    for _ in range(rounds):
        scale, offset = scale_and_offset(weights @ profiles, curve)
        residuals = (scale * profiles + offset - curve.intensity) / curve.sigma
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(profiles))
        scaled = residuals @ axes / np.sqrt(variances + theta)
        stiffness = theta / (variances + theta)

        def dual(x, scaled=scaled, stiffness=stiffness):
            logits = -scaled @ x
            return logsumexp(logits) + stiffness @ x**2 / 2, stiffness * x - softmax(
                logits
            ) @ scaled

        options = {"ftol": 1e-15, "gtol": 1e-9}
        best = minimize(dual, np.zeros(len(axes)), jac=True, method="L-BFGS-B", options=options)
        weights = softmax(-scaled @ best.x)
    return weights

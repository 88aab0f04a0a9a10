import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxsaxs import InputError, pka

SOME = np.random.default_rng(0).integers(134_484, size=150)


def noisy(name, values):
    made = pka.simulate(name, values, noise=0.2)
    return pka.features(made.surroundings), made.shifts, made.proteins


def lstsq(terms, shifts):
    """The coefficients and the rank."""
    scales = np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
    coefficients, _, rank, _ = np.linalg.lstsq(terms / scales, shifts)
    return np.where(terms.any(axis=0), coefficients, 0) / scales, rank


@pytest.mark.parametrize(("name", "rank"), [("default", 68), ("B", 60), ("C", 8)])
def test_fits_agree_with_lstsq(name, rank):
    features, shifts, _ = noisy(name, 1000)
    assert lstsq(features, shifts)[1] == rank
    fits = pka.fit_all(features, shifts)
    for index in SOME:
        terms = features[:, (model := pka.model_at(index)).columns]
        coefficients, own_rank = lstsq(terms, shifts)
        rmsd = np.sqrt(np.mean((shifts - terms @ coefficients) ** 2))
        assert (fits.rmsd[index], fits.rank[index]) == (pytest.approx(rmsd, abs=1e-10), own_rank)
        found = pka.fit(model, features, shifts)
        np.testing.assert_allclose(found.coefficients, coefficients, rtol=1e-7)
        assert found.rmsd == pytest.approx(rmsd, abs=1e-12)


def test_a_term_that_repeats_another_is_not_counted():
    # With only acids, −g_i is 1.
    features, shifts, _ = noisy("default", 600)
    acids = pka.simulate("default", 600).surroundings.sign < 0
    model = pka.Model([pka.Term("near", 0, 0, -1), pka.Term("near", 1, 0, -1)])
    fits, one = pka.fit_all(features[acids], shifts[acids]), pka.Model(model.terms[:1])
    assert fits.rank[pka.index_of(model)] == 1
    np.testing.assert_allclose(
        pka.fit(model, features[acids], shifts[acids]).coefficients,
        [*lstsq(features[acids][:, one.columns], shifts[acids])[0], 0],
    )


def test_cross_validation_agrees_with_refitting_without_each_protein():
    features, shifts, proteins = noisy("default", 170)
    fits = pka.fit_all(features, shifts, proteins)
    for index in SOME[:40]:
        terms = features[:, pka.model_at(index).columns]
        errors = [
            shifts[out] - terms[out] @ lstsq(terms[~out], shifts[~out])[0]
            for out in (proteins == protein for protein in range(4))
        ]
        expected = np.sqrt(np.mean(np.concatenate(errors) ** 2))
        assert fits.held_out_rmsd[index] == pytest.approx(expected, rel=1e-7)


def test_only_the_models_that_hold_the_law_fit_perfectly(default_fits):
    perfect = np.flatnonzero(default_fits.rmsd < 0.05)
    assert len(perfect) == 126
    assert default_fits.rmsd[perfect].max() < 1e-5
    assert not any(pka.recovery(pka.model_at(index)).missing.terms for index in perfect)


def test_fit_maps_over_models(default, default_fits):
    with jax.enable_x64(True):
        rmsds = jax.jit(jax.vmap(lambda columns: pka.fit(columns, *default).rmsd))
        found = np.asarray(rmsds(pka.all_columns()[[0, *SOME]]))
    np.testing.assert_allclose(found, default_fits.rmsd[[0, *SOME]], atol=1e-6)


def test_gradients_agree_with_finite_differences_and_the_closed_form(eq6_bits):
    made, model = pka.simulate("default", 60, noise=0.2), pka.decode(eq6_bits)
    point = jax.tree.map(lambda x: np.asarray(x, float), made.surroundings)

    def quantity(surroundings):
        found = pka.fit(model, pka.features(surroundings), made.shifts)
        return found.rmsd + found.coefficients.sum()

    def squares(features):
        return jnp.sum(pka.fit(model, features, made.shifts).residuals ** 2)

    features = pka.features(point)
    with jax.enable_x64(True):
        both = jax.jit(lambda x, z: (jax.grad(quantity)(x), jax.grad(squares)(z)))
        slopes, by_feature = jax.device_get(both(point, features))
    coefficients, residuals = pka.fit(model, features, made.shifts)
    expected = -2 * np.outer(residuals, coefficients)
    np.testing.assert_allclose(by_feature[:, model.columns], expected, atol=1e-9)

    rng, (leaves, shape) = np.random.default_rng(0), jax.tree.flatten(point)
    for at, slope in enumerate(jax.tree.leaves(slopes)):
        step = 1e-6 * rng.normal(size=slope.shape)
        up, down = ([*leaves[:at], leaves[at] + x, *leaves[at + 1 :]] for x in (step, -step))
        change = quantity(shape.unflatten(up)) - quantity(shape.unflatten(down))
        assert np.sum(slope * step) == pytest.approx(change / 2, rel=1e-5)


def test_a_transformation_in_float32_is_refused(default):
    with pytest.raises(TypeError, match="enable_x64"):
        jax.jit(lambda shifts: pka.fit(pka.TRUE_MODEL, default[0], shifts))(default[1])


def test_bad_arrays_are_refused(default):
    features, shifts = default
    for arrays in [
        (features[1:], shifts),
        (features, shifts * np.nan),
        (features, shifts, 0 * shifts),
    ]:
        with pytest.raises(InputError):
            pka.fit_all(*arrays)


@pytest.mark.parametrize(("size", "larger", "values"), [(1, 10, 100), (0, 1, 5), (3, 4, 1000)])
def test_the_f_test_agrees_with_scipys_distribution(size, larger, values):
    def chance(rmsd):
        statistic = (1.7**2 / rmsd**2 - 1) * (values - larger) / (larger - size)
        return stats.f.sf(statistic, larger - size, values - larger)

    for rmsd in (1.4, 1.69, 1.7, 1.8):
        assert pka.f_test(1.7, size, rmsd, larger, values) == pytest.approx(chance(rmsd))
    assert chance(pka.required_rmsd(1.7, size, larger, values, level=0.02)) == pytest.approx(0.02)
    with pytest.raises(InputError, match="more coefficients"):
        pka.required_rmsd(1.7, larger, size, values)

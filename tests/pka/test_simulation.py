import numpy as np
import pytest

from jaxsaxs import InputError, pka


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_set_b_has_the_null_rmsd_of_its_closed_form():
    # A count that is uniform on 0 to 10 has the mean 5, and N(N − 1) has the mean 30.
    mean, square = 2.5 * np.log(5) / 12, (2.5**2 + 1 / 3) / (3 * 15)
    expected = np.sqrt(5 * square + 30 * mean**2)
    assert rms(pka.simulate("B", 50_000).shifts) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("name", "paper"), [("default", 2.1), ("A", 0.9), ("B", 2.02), ("C", 0.76)]
)
def test_the_papers_null_rmsd_is_one_that_100_values_may_have(name, paper):
    rmsds = list(map(rms, pka.simulate(name, 20_000).shifts.reshape(-1, 100)))
    assert np.percentile(rmsds, 2.5) < paper < np.percentile(rmsds, 97.5)


def test_features_are_the_sums_that_their_names_say():
    sign, near, pair = surroundings = pka.simulate("default", 1030).surroundings
    found = pka.features(surroundings)
    for group in (0, 1, 1029):
        for term, value in zip(pka.TERMS, found[group], strict=True):
            own = near if term.block == "near" else pair
            product = str(term)[4:].replace("^", "**")
            r, charge, weight = (x[group].astype(float) for x in own)
            names = {"g_i": int(sign[group]), "r": r, "q": charge, "g_k": charge}
            assert value == pytest.approx(np.sum(weight * eval(product, names)), abs=1e-12)


def test_both_groups_of_a_pair_see_one_distance_even_with_noise():
    sign, _, pair = pka.simulate("C", 50, distance_noise=3).surroundings
    matrix, others = np.zeros((50, 50)), ~np.eye(50, dtype=bool)
    matrix[others] = pair.distance.ravel()
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_array_equal(pair.charge.ravel(), np.tile(sign, (50, 1))[others])
    assert pair.distance.min() > 0


def test_close_pairs_are_as_common_as_the_recipe_says():
    sign, _, pair = pka.simulate("default", 5000).surroundings
    is_opposite = pair.charge != sign[:, None]
    like, opposite = pair.distance[~is_opposite].mean(), pair.distance[is_opposite].mean()
    assert pair.distance.min() >= 3
    assert opposite == pytest.approx(0.9 * like + 0.1 * 8, abs=0.15)


def test_a_seed_gives_the_same_proteins_at_any_noise_and_size():
    clean, noisy = pka.simulate(values=2500, seed=3), pka.simulate(values=1700, noise=0.3, seed=3)
    assert np.std(noisy.shifts - clean.shifts[:1700]) == pytest.approx(0.3, rel=0.06)
    assert not np.allclose(pka.simulate(values=2500, seed=4).shifts, clean.shifts)


def test_the_papers_fits_are_reproduced(eq6_bits):
    """Its Eq. 6, whose k5 has no 1/ln 10; Table 5's noise of 0.5 Å; and set B in Table 3."""

    def fit(model, name, **noise):
        made = pka.simulate(name, 10_000, **noise)
        return pka.fit(model, pka.features(made.surroundings), made.shifts)

    model = pka.decode(eq6_bits)
    k = dict(zip(model.names, fit(model, "default").coefficients, strict=True))
    assert k["near(-g_i/r)"] == pytest.approx(2.5, abs=0.02)
    assert k["near(-g_i*q)"] == pytest.approx(0.13, abs=0.01)
    assert k["pair(g_i*g_k/r)"] * np.log(10) == pytest.approx(2.82, abs=0.05)
    assert max(abs(k["near(1/r)"]), abs(k["pair(1)"])) <= 0.01

    assert fit(pka.TRUE_MODEL, "default", distance_noise=0.5).rmsd == pytest.approx(0.11, abs=0.01)
    assert fit(pka.Model([pka.Term("near", 1, 0, 0)]), "B").rmsd == pytest.approx(0.42, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [{"name": "D"}, {"values": 0}, {"values": 10**9}, {"noise": np.nan}, {"distance_noise": -1}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError):
        pka.simulate(**options)

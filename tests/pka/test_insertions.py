import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from jaxsaxs import InputError, pka


@pytest.fixture(scope="module")
def snase(data, structures):
    table = pka.read_measurements(data / "pka/snase_insertions.csv")
    return table, pka.read_protein(structures / "1stn.pdb")


def test_eq_7_and_its_control_agree_with_a_separate_numpy_fit(snase):
    table, protein = snase
    rows = tuple(row for row in table.rows if row.kind != "ARG")
    found = pka.fit_insertions(table._replace(rows=rows), protein, face_value=True)
    acc = {row.number: count for row, count in zip(rows, found.acc, strict=True)}
    assert [acc[site] for site in ("20", "66", "91", "92")] == [110, 119, 162, 144]
    assert found.equation == pytest.approx((-0.0220, 1.46, 1.50, 0.879), rel=0.005)
    assert found.control == pytest.approx((-2.81, 1.52, 1.56, 0.866), rel=0.005)
    assert found.rmsd_null == pytest.approx(3.20, rel=0.005)


def test_a_prediction_inside_a_bound_has_no_error(snase):
    found = pka.fit_insertions(*snase)
    (low, high), term = found.limits, found.signs * found.acc
    assert (np.isinf(low).sum(), np.isinf(high).sum()) == (5, 10)

    def rmsd(alpha):
        outside = np.maximum(low - alpha * term, 0) + np.maximum(alpha * term - high, 0)
        return np.sqrt(np.mean(outside**2))

    best = minimize_scalar(rmsd, (-0.1, 0))
    assert found.equation[:2] == pytest.approx((best.x, best.fun), rel=1e-6)
    assert found.equation.rmsd < pka.fit_insertions(*snase, face_value=True).equation.rmsd


def test_with_acids_alone_the_control_has_no_correlation(snase, table):
    found = pka.fit_insertions(table("residue,pKa\nD66,8\nE92,9.4\n"), snase[1])
    assert found.control == (pytest.approx(-4.5), pytest.approx(0.5), pytest.approx(1), None)


@pytest.mark.parametrize(
    ("row", "cause"), [("D500", "ASP 500 is missing"), ("92", "put there"), ("E66", "two sites")]
)
def test_bad_rows_are_named(snase, table, row, cause):
    with pytest.raises(InputError, match=cause):
        pka.fit_insertions(table(f"residue,pKa\nD66,8\n{row},7\n"), snase[1])

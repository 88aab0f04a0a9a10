import hashlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import mdtraj
import numpy as np
import pytest

from tests.cli.results import result_in, table, weights_in

PUBLISHED = ["--theta", 80, "--select", "gamma"]
ONE_CELL = ["--theta", 80, "--radius-scale", 1, "--contrast", 5]


def test_sic1(run, inputs):
    printed = run("refine", *inputs("Sic1"), *PUBLISHED, "--out", "sic1", report=True).stdout
    result, grid, rows = result_in("sic1"), table("sic1/grid.csv"), table("sic1/weights.csv")
    assert result["chi2"] == pytest.approx(1.034, abs=0.005)
    assert result["phi_eff"] == pytest.approx(0.928, abs=0.005)
    assert result["rg"] == pytest.approx(30.6, abs=0.1)
    assert [cell["converged"] for cell in grid] == 330 * ["True"]
    assert result["gamma"] == min(float(cell["gamma"]) for cell in grid)
    assert "do not determine the solvent" in printed

    # The files agree with one another.
    weights = weights_in("sic1")
    assert [int(row["frame"]) for row in rows] == list(range(2000))
    assert np.exp(-weights @ np.log(2000 * weights)) == pytest.approx(result["phi_eff"])
    assert weights @ [float(row["rg"]) for row in rows] == pytest.approx(result["rg"], abs=1e-3)
    _, intensity, sigma, fit = np.loadtxt("sic1/fit.dat").T
    assert np.mean(((intensity - fit) / sigma) ** 2) == pytest.approx(result["chi2"])
    curve_hash = hashlib.sha256(inputs("Sic1")[0].read_bytes()).hexdigest()
    assert result["inputs"]["curve"]["sha256"] == curve_hash
    assert Path("sic1/fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("name", "highest_chi2"), [("Hst5", 1.3), ("aSyn", 1.05), ("Tau", 1.25)])
def test_curves_in_inverse_nanometres(run, inputs, name, highest_chi2):
    run("refine", *inputs(name), *PUBLISHED, "--out", "out")
    result = result_in("out")
    assert (result["q_unit"], result["n_cells_converged"]) == ("nm", 330)
    assert result["chi2"] < min(highest_chi2, result["chi2_prior"])


def test_units_of_q_and_intensity_leave_the_weights_alone(run, inputs):
    curve, *ensemble = inputs("Hst5")
    np.savetxt("other.dat", np.loadtxt(curve) * [0.1, 1e9, 1e9])
    run("refine", curve, *ensemble, *ONE_CELL, "--out", "a")
    run("refine", "other.dat", *ensemble, *ONE_CELL, "--out", "b")
    np.testing.assert_allclose(weights_in("a"), weights_in("b"), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "cells"),
    [
        (["--radius-scale", 1, "--model", "foxs", "--q-min", 0.02, "--q-max", 0.3], 30),
        (["--contrast", -3, "--normalise"], 11),
        (["--model", "vacuum", "--rounds", 2], 1),
    ],
)
def test_what_is_not_fixed_is_scanned(run, inputs, options, cells):
    run("refine", *inputs("Hst5"), *PUBLISHED, *options, "--out", "out")
    assert len(table("out/grid.csv")) == cells
    if "--q-max" in options:
        assert np.loadtxt("out/fit.dat")[[0, -1], 0] == pytest.approx([0.02, 0.3], abs=5e-4)


@pytest.mark.parametrize(
    ("curve", "structure", "highest_chi2"),
    [
        ("lyzexp", "6lyz", 0.194),  # FoXS 2.24, for this and the next two
        ("SASDPT4", "6lyz", 11.1),
        ("23922_merge", "3KFO-fill", 1.222),
        ("glucose_isomerase", "1XIB_4mer", 1.2),
    ],
)
def test_one_structure_fits_as_well_as_with_foxs(run, data, curve, structure, highest_chi2):
    run("refine", data / f"folded/{curve}.dat", data / f"folded/{structure}.pdb", "--out", "out")
    assert 0.6 * highest_chi2 < result_in("out")["chi2"] <= highest_chi2
    assert weights_in("out") == [1]


def test_two_bead_pools_move_towards_the_data_and_each_other(run, data):
    folder, results = data / "ensembles/Sic1_CA", []
    for name in ("a99SBdisp", "PED"):
        files = [folder / f"{name}.xtc", "--top", folder / "top.gro"]
        printed = run("refine", data / "curves/Sic1.dat", *files, "--out", name).stdout
        results.append(result := result_in(name))
        assert result["chi2"] < 1.1 < result["chi2_prior"]
        assert result["rg"] > result["rg_prior"] + 1
        assert "where bead models end" in printed
    before, after = (abs(results[0][key] - results[1][key]) for key in ("rg_prior", "rg"))
    assert after < before / 2


@pytest.mark.parametrize("options", [[], PUBLISHED])
def test_a_pool_far_from_its_data_says_so_with_the_sizes(run, data, options):
    folder = data / "ensembles/drkN"
    run("refine", folder / "drksh3_SAXS.txt", folder, *options, "--out", "out")
    result = result_in("out")
    notes = " ".join(result["warnings"])
    assert "cannot describe the curve" in notes
    assert "Guinier Rg is 17.3 Å, and the pool's Rg runs from 13.8 to 35.2 Å" in notes
    if options:
        assert "only with a negative offset" in notes
    else:  # the offset must not hide the mismatch
        assert result["rg"] < 19
        assert "hold most of the weight" in notes


def test_a_curve_without_errors_needs_the_option(run, inputs):
    curve, *ensemble = inputs("Hst5")
    np.savetxt("two.dat", np.loadtxt(curve)[:, :2])
    command = ["refine", "two.dat", *ensemble, *ONE_CELL, "--out", "out"]
    assert "--relative-error" in run(*command, status=2).stderr
    assert "errors of 1 % were assumed" in run(*command, "--relative-error", 0.01).stdout


def test_prior_weights_follow_the_choice_of_frames(run, inputs):
    prior = np.random.default_rng(0).random(2000) * (np.arange(2000) % 7 > 0)
    np.savetxt("all.dat", prior)
    np.savetxt("used.dat", prior[100:1100:2])
    command = ["refine", *inputs("Hst5"), *ONE_CELL, "--frames", "100:1100", "--stride", 2]
    for name in ("all", "used"):
        run(*command, "--theta", 1e9, "--prior-weights", f"{name}.dat", "--out", name)
        expected = prior[100:1100:2] / prior[100:1100:2].sum()
        np.testing.assert_allclose(weights_in(name), expected, rtol=1e-3)
    assert [int(row["frame"]) for row in table("all/weights.csv")] == list(range(100, 1100, 2))
    assert result_in("all")["inputs"]["prior_weights"]["path"] == "all.dat"


def test_bad_input_gives_one_line_and_status_2(run, inputs):
    curve, trajectory, _, top = inputs("Hst5")
    frames = mdtraj.load(trajectory, top=top)
    frames.xyz[1500, 3] = np.nan
    frames.save("nan.trr")
    Path("empty.dat").touch()
    for arguments, message in [
        (["gone.dat", trajectory, "--top", top], "gone.dat: no such file"),
        ([curve, "gone.xtc", "--top", top], "gone.xtc: no such file"),
        ([curve, trajectory], "--top"),
        ([curve, trajectory, "--top", inputs("Sic1")[3]], "217 atoms, but the topology has 670"),
        ([curve, "nan.trr", "--top", top], "nan.trr, frame 1500"),
        (["empty.dat", trajectory, "--top", top], "empty.dat: the file holds no rows"),
        ([*inputs("Hst5"), "--theta", -1], "theta"),
        ([*inputs("Hst5"), "--radius-scale", 1.68], "not a radius"),
        ([*inputs("Hst5"), "--model", "vacuum", "--contrast", 3], "no solvent"),
        ([*inputs("Hst5"), "--q-max", 3], "1/Å"),
        ([*inputs("Hst5"), "--q-min", 0.499], "0 points"),
    ]:
        [line] = run("refine", *arguments, "--out", "out", status=2).stderr.splitlines()
        assert message in line
        assert not Path("out").exists()


def test_a_failed_solve_gives_status_3_and_no_result(run, inputs):
    failed = run("refine", *inputs("Hst5"), *ONE_CELL, "--max-steps", 1, "--out", "out", status=3)
    assert "did not converge" in failed.stderr
    assert not Path("out").exists()


def test_an_earlier_result_is_replaced_only_on_request(run, inputs):
    command = ["refine", *inputs("Hst5"), *ONE_CELL, "--out", "out"]
    run(*command)
    run(*command, "--theta", 500, status=2)
    assert result_in("out")["theta"] == 80
    run(*command, "--theta", 500, "--overwrite")
    assert result_in("out")["theta"] == 500


def test_a_file_name_is_no_formula_in_a_spreadsheet(run, inputs):
    curve, _, _, top = inputs("Hst5")
    shutil.copy(top, name := '=1+1,"$x$".pdb')
    run("refine", curve, name, *ONE_CELL, "--q-unit", "nm", "--out", "out")
    assert table("out/weights.csv")[0]["source"] == f"./{name}"


TALKATIVE = """
from jaxsaxs.cli import app, terminal
terminal._SECONDS_BETWEEN_LINES = 2
app.main()
"""


def test_a_killed_run_leaves_nothing(inputs, tmp_path):
    curve, trajectory, _, top = inputs("Tau")
    command = ["refine", curve, *200 * [trajectory], "--top", top, "--out", tmp_path / "out"]
    with subprocess.Popen(
        [sys.executable, "-c", TALKATIVE, *command], stderr=subprocess.PIPE, text=True
    ) as process:
        progress = process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        rest = process.stderr.read()
    assert progress.startswith("Profiles:")
    assert (process.returncode, rest) == (130, "jaxsaxs: Interrupted.\n")
    assert not list(tmp_path.iterdir())

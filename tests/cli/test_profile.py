import subprocess
import sys

import numpy as np

from tests.references import assert_within


def test_profiles_are_in_electrons_squared_and_open_without_pickle(run, inputs, data):
    command = ["profile", *inputs("Hst5")[1:], "--radius-scale", 1, "--contrast", 20]
    run(*command, "--q-points", 51, "--out", "p.npz")
    with np.load("p.npz") as found, np.load(data / "expected/shell.npz") as exact:
        np.testing.assert_allclose(found["q"], exact["q"])
        assert_within(found["q"], found["intensity"][:5], exact["Hst5"][1], to_03=0.01, to_05=0.03)
        assert found["intensity"].shape == (2000, 51)
        assert (found["source"][-1], found["frame"][-1]) == (str(command[1]), 1999)
    assert "--overwrite" in run(*command, "--out", "p.npz", status=2).stderr


def test_importing_changes_no_jax_setting():
    script = (
        "import jax; before = dict(jax.config.values); import jaxsaxs as jx; "
        "[getattr(jx, name) for name in jx.__all__]; assert jax.config.values == before"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

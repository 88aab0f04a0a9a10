import functools
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import jaxsaxs as jx

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the commands out of the user's cache folder, and shares compilations with them."""
    cache = str(tmp_path_factory.getbasetemp() / "cache")
    jax.config.update("jax_compilation_cache_dir", cache)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CACHE_HOME", "JAX_COMPILATION_CACHE_DIR"):
            patch.setenv(name, cache)
        yield


@pytest.fixture(autouse=True)
def optimisation(request):
    """Most tests spend far longer compiling than computing."""
    is_quick = jax.default_backend() == "cpu" and not request.node.get_closest_marker("optimised")
    jax.config.update("jax_disable_most_optimizations", is_quick)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="session")
def data():
    """The reference data, which belong to others and are read in place."""
    folder = Path(os.environ.get("JAXSAXS_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no reference data in {folder}; set JAXSAXS_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def pool(data):
    """Opens a coil ensemble, or lysozyme, by name."""

    @functools.cache
    def open_pool(name):
        if name == "6lyz":
            return jx.read_ensemble(data / "folded/6lyz.pdb")
        coil = data / "ensembles/coil"
        return jx.read_ensemble(coil / f"{name}.xtc", top=coil / f"{name}_top.pdb")

    return open_pool


@pytest.fixture(scope="session")
def sic1_curve(data):
    return jx.read_curve(data / "curves/Sic1.dat", q_unit="A")


@pytest.fixture(scope="session")
def hst5_profiles(pool):
    ensemble = pool("Hst5")
    return jx.compute_profiles(jx.ShellModel(ensemble.composition, [0.5]), ensemble.positions[:400])

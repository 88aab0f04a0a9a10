"""The files that hold a result."""

import csv
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from jaxsaxs.errors import InputError
from jaxsaxs.report.figures import plot_fit
from jaxsaxs.staging import staged
from jaxsaxs.workflows.profile import Intensities
from jaxsaxs.workflows.refinement import Refinement
from jaxsaxs.workflows.sample import CONFIG, POOL_FILES, TOPOLOGY, TRAJECTORY

FORMAT_VERSION = 1
_RESULT_FILES = ("weights.csv", "grid.csv", "fit.dat", "fit.png", "result.json")
_PACKAGES = ("jaxsaxs", "jax", "jaxlib", "optax", "equinox", "numpy", "numba", "mdtraj")


def result_files(*, keep_pool: bool, config: bool) -> tuple[str, ...]:
    return (*(POOL_FILES if keep_pool else ()), *([CONFIG] if config else []), *_RESULT_FILES)


def write_result(
    result: Refinement,
    folder: str | os.PathLike[str],
    *,
    keep_pool: bool = False,
    config: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write `result.json`, `weights.csv`, `grid.csv`, `fit.dat` and `fit.png`, all or none.

    `keep_pool` copies a pool made by `sample` into the folder, and the weights then refer to that
    copy. The text of `config` is kept too.
    """
    folder, pool = Path(folder), result.ensemble
    if keep_pool and not pool.generation:
        raise InputError("Only a pool made by `sample` can be kept with the result.")
    copies = {pool.sources[0]: TRAJECTORY, pool.topology_source: TOPOLOGY} if keep_pool else {}
    moved = {source: folder / name for source, name in copies.items()}
    names = result_files(keep_pool=keep_pool, config=bool(config))
    with staged(folder, names, overwrite=overwrite) as scratch:
        for source, name in copies.items():
            shutil.copyfile(source, scratch / name)
        if config:
            (scratch / CONFIG).write_text(config, encoding="utf-8")
        _write_weights(result, moved, scratch / "weights.csv")
        _write_grid(result, scratch / "grid.csv")
        curve = result.curve
        columns = np.column_stack(
            [curve.q, curve.intensity, curve.sigma, result.fit.refined.intensity]
        )
        np.savetxt(
            scratch / "fit.dat",
            columns,
            fmt="%.10e",
            header="synthetic data\n" * curve.synthetic + "q(1/A) I sigma fit",
        )
        plot_fit(result).savefig(scratch / "fit.png", dpi=150)
        text = json.dumps(_summary(result, moved), indent=2, allow_nan=False, default=float)
        (scratch / "result.json").write_text(text + "\n", encoding="utf-8")


def write_intensities(
    intensities: Intensities, file: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write an `.npz` file that NumPy opens without pickle."""
    path = Path(file)
    sources, frames = zip(*intensities.ensemble.origins(), strict=True)
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "q": intensities.q,
        "intensity": intensities.intensity,
        "rg": intensities.rg,
        "source": np.array(sources, dtype=str),
        "frame": frames,
        "model": intensities.model,
    }
    if intensities.radius_scale is not None:
        arrays |= {"radius_scale": intensities.radius_scale, "contrast": intensities.contrast}
    with (
        staged(path.parent, [path.name], overwrite=overwrite) as scratch,
        (scratch / path.name).open("wb") as stream,
    ):
        np.savez(stream, **arrays)


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def _as_text(path: Path) -> str:
    """A path that a spreadsheet will not take for a formula, and that still names the file."""
    text = str(path)
    return f"./{text}" if text[0] in "=+-@" or text[0].isspace() else text


def _write_weights(result: Refinement, moved: dict[Path, Path], path: Path) -> None:
    rows = zip(result.ensemble.origins(), result.weights, result.profiles.rg, strict=True)
    _write_csv(
        path,
        ("source", "frame", "weight", "rg"),
        (
            (_as_text(moved.get(source, source)), frame, float(w), f"{rg:.3f}")
            for (source, frame), w, rg in rows
        ),
    )


def _write_grid(result: Refinement, path: Path) -> None:
    scan, fits = result.scan, result.scan.fits
    radii, contrasts = np.meshgrid(scan.radius_scales, scan.contrasts, indexing="ij")
    if result.radius_scale is None:
        radii = contrasts = np.array([""])
    columns = {
        "radius_scale": radii,
        "contrast": contrasts,
        "chi2_prior": fits.chi2_prior,
        "chi2": fits.chi2,
        "phi_eff": fits.phi_eff,
        "gamma": fits.gamma,
        "rg": scan.rg,
        "scale": fits.scale,
        "offset": fits.offset,
        "converged": fits.converged,
    }
    rows = zip(*(np.ravel(column).tolist() for column in columns.values()), strict=True)
    _write_csv(path, list(columns), rows)


def _describe_file(path: Path, moved: dict[Path, Path]) -> dict[str, str]:
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return {"path": str(moved.get(path, path)), "sha256": digest}


def _summary(result: Refinement, moved: dict[Path, Path]) -> dict[str, Any]:
    fit, ensemble, origin = result.fit, result.ensemble, result.curve.origin
    return {
        "format_version": FORMAT_VERSION,
        "converged": result.converged,
        "synthetic": result.curve.synthetic,
        "n_points": len(result.curve.q),
        "n_conformers": ensemble.n_conformers,
        "chi2_prior": result.chi2_prior,
        "chi2": result.chi2,
        "theta": result.theta,
        "phi_eff": result.phi_eff,
        "effective_size": fit.effective_size,
        "gamma": fit.gamma,
        "scale": fit.scale,
        "offset": fit.offset,
        "radius_scale": result.radius_scale,
        "contrast": result.contrast,
        "solvent_determined": result.solvent_determined,
        "noise_level": result.noise.level,
        "noise_correlation_time": result.noise.correlation_time,
        "rg_prior": result.rg_prior,
        "rg": result.rg,
        "q_unit": origin.q_unit if origin else "A",
        "q_unit_basis": origin.q_unit_basis if origin else "given",
        "n_dropped": origin.n_dropped if origin else 0,
        "n_atoms": ensemble.composition.n_atoms,
        "n_residues": ensemble.composition.n_residues,
        "electrons": ensemble.composition.electrons,
        "atoms_left_out": ensemble.topology.dropped,
        "n_cells": result.scan.rg.size,
        "n_cells_converged": int(result.scan.fits.converged.sum()),
        "warnings": result.warnings,
        "settings": result.settings,
        "pool": ensemble.generation.settings if ensemble.generation else None,
        "inputs": {
            "curve": _describe_file(origin.path, moved) if origin else None,
            "topology": _describe_file(ensemble.topology_source, moved),
            "ensemble": [_describe_file(source, moved) for source in ensemble.sources],
        },
        "versions": {name: version(name) for name in _PACKAGES},
    }

"""The commands. JAX is imported inside them, so that help and usage errors come at once."""

import gc
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import jaxsaxs as jx
from jaxsaxs.cli.terminal import command, keep_stdout_for_python, shown_progress, warn
from jaxsaxs.report.staging import check_destination

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

EnsembleFiles = Annotated[
    list[Path], Argument(help="Trajectories (XTC, TRR, DCD, NC) or structures (PDB, GRO, CIF).")
]
Top = Annotated[Path | None, Option(help="A structure file that names the trajectory's atoms.")]
Model = Annotated[Literal["shell", "foxs", "vacuum"], Option(help="The forward model.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jaxsaxs {version('jaxsaxs')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Conformational ensembles of flexible proteins from SAXS curves."""


@app.command()
def refine(
    curve: Annotated[Path, Argument(help="A text file with the columns q, intensity and error.")],
    ensemble: EnsembleFiles,
    out: Annotated[Path, Option(help="The folder for the result.")],
    top: Top = None,
    model: Model = "shell",
    theta: Annotated[float, Option(help="Trust in the prior; larger keeps more of it.")] = 80.0,
    radius_scale: Annotated[float | None, Option(help="Fix r0/r_m, and do not scan it.")] = None,
    contrast: Annotated[
        float | None, Option(help="Fix the layer's contrast, in e/nm³, and do not scan it.")
    ] = None,
    select: Annotated[
        Literal["gamma"], Option(help="How the solvent is chosen: the lowest ln(χ²/φ_eff).")
    ] = "gamma",
    q_unit: Annotated[
        Literal["A", "nm"] | None, Option(help="Whether the file's q is in 1/Å or 1/nm.")
    ] = None,
    q_min: Annotated[float | None, Option(help="The lowest q to fit, in 1/Å.")] = None,
    q_max: Annotated[
        float | None, Option(help="The highest q to fit, in 1/Å.  [default: 0.5]")
    ] = None,
    normalise: Annotated[
        bool, Option("--normalise", help="Scale every profile to the same I(0).")
    ] = False,
    rounds: Annotated[
        int | None,
        Option(min=1, max=1000, help="Run this many rounds of the published iBME iteration."),
    ] = None,
    max_steps: Annotated[int, Option(min=1, help="Give up a solve after this many steps.")] = 1000,
    overwrite: Overwrite = False,
) -> None:
    """Reweight an ensemble against a SAXS curve, scanning the solvent parameters."""
    with command():
        from jaxsaxs.cli.summaries import refinement_summary
        from jaxsaxs.report.files import RESULT_FILES

        check_destination(out, RESULT_FILES, overwrite=overwrite)
        pool = jx.read_ensemble(ensemble, top=top)
        measured = jx.read_curve(curve, q_unit=q_unit, expected_rg=pool.rough_rg())
        with shown_progress() as progress:
            result = jx.refine(
                measured,
                pool,
                model=model,
                theta=theta,
                radius_scale=radius_scale,
                contrast=contrast,
                select=select,
                q_min=q_min,
                q_max=q_max,
                normalise=normalise,
                solver=jx.Solver(rounds=rounds, max_steps=max_steps),
                progress=progress,
            )
        jx.write_result(result, out, overwrite=overwrite)
        typer.echo(refinement_summary(result))
        warn(result.warnings)
        typer.echo(f"Wrote {out}")


@app.command()
def profile(
    ensemble: EnsembleFiles,
    out: Annotated[Path, Option(help="The .npz file for the profiles.")],
    top: Top = None,
    model: Model = "shell",
    radius_scale: Annotated[float | None, Option(help="r0/r_m.  [default: consensus]")] = None,
    contrast: Annotated[
        float | None, Option(help="The layer's contrast, in e/nm³.  [default: consensus]")
    ] = None,
    q_max: Annotated[float, Option(help="The highest q, in 1/Å.")] = 0.5,
    q_points: Annotated[int, Option(help="How many values of q, from 0.")] = 101,
    overwrite: Overwrite = False,
) -> None:
    """Compute the SAXS profile of each conformer."""
    with command():
        from jaxsaxs.cli.summaries import intensities_summary

        if out.suffix != ".npz":
            raise jx.InputError(f"{out}: the name of the output file must end in .npz.")
        check_destination(out.parent, [out.name], overwrite=overwrite)
        with shown_progress() as progress:
            result = jx.profile(
                jx.read_ensemble(ensemble, top=top),
                model=model,
                radius_scale=radius_scale,
                contrast=contrast,
                q_max=q_max,
                q_points=q_points,
                progress=progress,
            )
        jx.write_intensities(result, out, overwrite=overwrite)
        typer.echo(intensities_summary(result))
        warn(result.warnings)
        typer.echo(f"Wrote {out}")


def main() -> None:
    keep_stdout_for_python()
    try:
        app()
    finally:
        gc.freeze()  # spares one more search for garbage on the way out

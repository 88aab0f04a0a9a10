"""The commands. JAX is imported inside them, so that help and usage errors come at once."""

import gc
import inspect
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import jaxsaxs as jx
from jaxsaxs.cli.config import config_text, run_config
from jaxsaxs.cli.options import (
    ENSEMBLE_HELP,
    POOL_OPTIONS,
    Attraction,
    Conformers,
    Helix,
    Model,
    Overwrite,
    Rigid,
    Seed,
    Structure,
    Top,
)
from jaxsaxs.cli.terminal import command, keep_stdout_for_python, report, shown_progress
from jaxsaxs.staging import check_destination

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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
    context: typer.Context,
    curve: Annotated[Path, Argument(help="A text file with the columns q, intensity and error.")],
    out: Annotated[Path, Option(help="The folder for the result.")],
    ensemble: Annotated[list[Path] | None, Argument(help=ENSEMBLE_HELP)] = None,
    top: Top = None,
    sequence: Annotated[Path | None, Option(help="A FASTA file, to make the pool from.")] = None,
    conformers: Conformers = None,
    seed: Seed = None,
    attraction: Attraction = None,
    helix: Helix = None,
    structure: Structure = None,
    rigid: Rigid = None,
    model: Model = "shell",
    theta: Annotated[
        str, Option(metavar="NUMBER|auto", help="Trust in the prior; larger keeps more of it.")
    ] = "auto",
    radius_scale: Annotated[float | None, Option(help="Fix r0/r_m, and do not scan it.")] = None,
    contrast: Annotated[
        float | None, Option(help="Fix the layer's contrast, in e/nm³, and do not scan it.")
    ] = None,
    select: Annotated[
        Literal["auto", "gamma"],
        Option(help="Choose the solvent by evidence, or by the lowest ln(χ²/φ_eff)."),
    ] = "auto",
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
    with command(), tempfile.TemporaryDirectory() as scratch:
        from jaxsaxs.cli.summaries import refinement_summary
        from jaxsaxs.report.files import result_files
        from jaxsaxs.reweighting.selection import check_rules

        trust, pool_options = _parse_theta(theta), _pool_options(context)
        check_rules(trust, select)
        if bool(ensemble) == bool(sequence):
            raise jx.InputError("Give either ensemble files or --sequence, to refine.")
        if sequence and top:
            raise jx.InputError("--top applies only without --sequence.")
        if pool_options and not sequence:
            raise jx.InputError(f"--{next(iter(pool_options))} applies only with --sequence.")
        names = result_files(keep_pool=bool(sequence), config=True)
        check_destination(out, names, overwrite=overwrite)
        with shown_progress() as progress:
            if sequence:
                jx.read_curve(curve, q_unit="A")  # its faults should not wait for the pool
                letters = jx.read_sequence(sequence)
                pool = jx.sample(letters, scratch, **pool_options, progress=progress)
            else:
                pool = jx.read_ensemble(ensemble or [], top=top)
            measured = jx.read_curve(curve, q_unit=q_unit, expected_rg=pool.rough_rg())
            result = jx.refine(
                measured,
                pool,
                model=model,
                theta=trust,
                radius_scale=radius_scale,
                contrast=contrast,
                select=select,
                q_min=q_min,
                q_max=q_max,
                normalise=normalise,
                solver=jx.Solver(rounds=rounds, max_steps=max_steps),
                progress=progress,
            )
        config = config_text(context, theta=trust, **(_in_force(pool_options) if sequence else {}))
        jx.write_result(result, out, keep_pool=bool(sequence), config=config, overwrite=overwrite)
        report(refinement_summary(result), result.warnings, out)


@app.command()
def profile(
    ensemble: Annotated[list[Path], Argument(help=ENSEMBLE_HELP)],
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
        report(intensities_summary(result), result.warnings, out)


@app.command()
def sample(
    context: typer.Context,
    sequence: Annotated[
        Path, Argument(help="A FASTA file, or a text file with just the sequence.")
    ],
    out: Annotated[Path, Option(help="The folder for ensemble.xtc and topology.pdb.")],
    conformers: Conformers = None,
    seed: Seed = None,
    attraction: Attraction = None,
    helix: Helix = None,
    structure: Structure = None,
    rigid: Rigid = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a pool of conformers from a sequence."""
    with command():
        from jaxsaxs.cli.summaries import pool_summary

        options = _pool_options(context)
        with shown_progress() as progress:
            pool = jx.sample(
                jx.read_sequence(sequence),
                out,
                **options,
                config=config_text(context, **_in_force(options)),
                overwrite=overwrite,
                progress=progress,
            )
        report(pool_summary(pool), pool.warnings, out)


@app.command()
def demo(
    context: typer.Context,
    out: Annotated[Path | None, Option(help="A folder for the result, if it is wanted.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Refine a pool against a synthetic curve, and compare the result with the truth."""
    with command(), tempfile.TemporaryDirectory() as scratch:
        from jaxsaxs.cli.summaries import demo_summary
        from jaxsaxs.report.files import result_files
        from jaxsaxs.workflows.demo import demo as run_demo

        if out:
            check_destination(out, result_files(keep_pool=True, config=True), overwrite=overwrite)
        with shown_progress() as progress:
            found = run_demo(Path(scratch), progress=progress)
        if out:
            config = config_text(context)
            jx.write_result(found.result, out, keep_pool=True, config=config, overwrite=overwrite)
        report(demo_summary(found), found.result.warnings, out)


@app.command()
def run(
    context: typer.Context,
    config: Annotated[Path, Argument(help="A TOML file that names a command and its options.")],
    out: Annotated[Path | None, Option(help="Write here, not where the file says.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a command from a config file, such as the config.toml in a result folder."""
    with command():
        run_config(context, config, out=out, overwrite=overwrite)


def _parse_theta(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _pool_options(context: typer.Context) -> dict[str, Any]:
    return {name: context.params[name] for name in POOL_OPTIONS if context.params[name] is not None}


def _in_force(pool_options: dict[str, Any]) -> dict[str, Any]:
    """With today's defaults written out, so that a config outlives them."""
    defaults = inspect.signature(jx.sample).parameters
    return {name: defaults[name].default for name in POOL_OPTIONS} | pool_options


def main() -> None:
    keep_stdout_for_python()
    try:
        app()
    finally:
        gc.freeze()  # spares one more search for garbage on the way out

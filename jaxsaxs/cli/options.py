"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

ENSEMBLE_HELP = "Trajectories (XTC, TRR, DCD, NC) or structures (PDB, GRO, CIF)."

Top = Annotated[Path | None, Option(help="A structure file that names the trajectory's atoms.")]
Model = Annotated[Literal["shell", "foxs", "vacuum"], Option(help="The forward model.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]

# These describe a pool that is made from a sequence. None stands for the generator's default.
POOL_OPTIONS = ("conformers", "seed", "attraction", "helix", "structure", "rigid")
Conformers = Annotated[int | None, Option(help="How many conformers to make.  [default: 10000]")]
Seed = Annotated[int | None, Option(help="The same seed gives the same pool.  [default: 0]")]
Attraction = Annotated[
    float | None,
    Option(help="Between residues in contact, in kT; higher is more compact.  [default: 0.195]"),
]
Helix = Annotated[
    str | None, Option(help="Residues that form a helix, with the share that do: 10-22:0.4.")
]
Structure = Annotated[Path | None, Option(help="A structure that holds the rigid domains.")]
Rigid = Annotated[str | None, Option(help="The residues of each rigid domain: 6-82,95-172.")]

"""From the options of a command line to a new pool."""

import inspect
from pathlib import Path
from typing import Any

import typer

import jaxsaxs as jx
from jaxsaxs.cli.options import PRIOR_OPTIONS, given, refuse

_ANY, _COIL, _MARKOV = ("conformers", "seed"), ("attraction", "helix"), ("chains", "thinning")
POOL_OPTIONS = (*_ANY, *_COIL, "prior", *PRIOR_OPTIONS, *_MARKOV)


class PoolPlan:
    """`in_force` has today's defaults written out, so that a config outlives them."""

    def __init__(self, context: typer.Context, sequence: Path | None, bias: Path | None) -> None:
        self._target: Any
        names: tuple[str, ...]
        if bias:
            refuse(given(context, (*_COIL, "prior", *PRIOR_OPTIONS)), "only without --bias")
            self._make: Any = jx.simulate
            self._target, names = jx.read_bias(bias), (*_ANY, *_MARKOV)
        elif sequence and (name := context.params["prior"]):
            refuse(given(context, _COIL), "only without --prior")
            self._make, names = jx.simulate, (*_ANY, *_MARKOV)
            conditions = given(context, PRIOR_OPTIONS)
            self._target = jx.make_prior(name, jx.read_sequence(sequence), **conditions)
        else:
            refuse(given(context, (*PRIOR_OPTIONS[:3], *_MARKOV)), "only with --prior")
            self._make, names = jx.sample, (*_ANY, *_COIL, "structure", "rigid")
            self._target = jx.read_sequence(sequence or "")
        defaults = inspect.signature(self._make).parameters
        self._options = {name: defaults[name].default for name in names} | given(context, names)
        self.in_force = getattr(self._target, "settings", {}) | self._options

    def make(self, folder: Path | str, **options: Any) -> Any:
        return self._make(self._target, folder, **self._options, **options)

"""The result of `infer`: conformers of equal weight, beside a sample of the prior."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsaxs.besaxs.iteration import Iteration
from jaxsaxs.besaxs.loop import Problem, Run
from jaxsaxs.besaxs.stored import LearnedBias
from jaxsaxs.observables.data_set import DataSet
from jaxsaxs.reweighting.draw import draw_balanced
from jaxsaxs.reweighting.grid import CONTRASTS, RADIUS_SCALES
from jaxsaxs.reweighting.response import Response
from jaxsaxs.reweighting.result import Reweighting
from jaxsaxs.reweighting.selection import select_fit
from jaxsaxs.reweighting.term import Term
from jaxsaxs.sampling.states import conformers_of
from jaxsaxs.scattering.partials import Partials
from jaxsaxs.scattering.profiles import Profiles, compute_profiles
from jaxsaxs.structures.ensemble import Ensemble, Generation
from jaxsaxs.structures.traces import Traces, trace_points
from jaxsaxs.workflows.checks import LOW_PHI_EFF, inference_checks
from jaxsaxs.workflows.fitted_set import FittedSet
from jaxsaxs.workflows.outcome import Check
from jaxsaxs.workflows.pool_files import PoolFolder
from jaxsaxs.workflows.result import Comparison, ModelledResult

_BALANCED_DIRECTIONS = 10


@dataclasses.dataclass(eq=False, repr=False)
class Inference(ModelledResult):
    """An ensemble sampled under a learned bias. Its files last as long as this object does."""

    ensemble: Ensemble
    history: tuple[Iteration, ...] = dataclasses.field()  # without the inherited default
    bias: LearnedBias
    beside_prior: Comparison

    def __post_init__(self) -> None:
        super().__post_init__()
        both = self.beside_prior
        assert both.rg is not None
        self.rg_prior = float(both.prior @ both.rg)

    @property
    def comparison(self) -> Comparison:
        return self.beside_prior

    def run_checks(self) -> Iterator[Check]:
        return inference_checks(self.sets[0], self.history)

    @property
    def has_error_bar(self) -> bool:
        return self.converged


def inference_of(
    problem: Problem, run: Run, count: int, settings: dict[str, Any], notes: tuple[str, ...]
) -> Inference:
    """Every number is computed from the conformers as their files hold them."""
    prior, solvent, converged = problem.prior, problem.solvent, run.history[-1].is_converged
    chosen, divergence = _choose(problem, run, count)
    folder = PoolFolder.temporary()
    folder.write(prior.labels, conformers_of(prior, run.states[chosen]))
    ensemble = folder.open(Generation({"sequence": prior.sequence, **prior.settings}, ()))

    positions = np.concatenate([ensemble.positions, *conformers_of(prior, run.unbiased)])
    model = problem.forward_model()
    both = compute_profiles(model, positions)
    points, *labels = trace_points(ensemble.topology, len(positions))
    both = dataclasses.replace(both, traces=Traces(positions[:, points], *labels))
    is_own = np.arange(len(positions)) < count
    comparison = Comparison(~is_own / len(run.unbiased), is_own / count, both.rg, both)
    nodes = both.at_nodes
    own_partials = Partials(nodes.values[:count], nodes.q, nodes.swelling)
    own = Profiles(own_partials, both.rg[:count], kernel=both.kernel)

    data, equal = DataSet(problem.curve, fit=problem.fit), np.full(count, 1 / count)
    term, to_points = Term.of(data), both.interpolation(problem.curve.q)
    at_nodes = np.asarray(nodes.intensity(*solvent))
    before, after = (term.fit(weights @ at_nodes @ to_points) for weights in comparison[:2])
    response = Response.of(term, *term.reduce(at_nodes[:count], equal, run.theta, to_points))
    numbers = map(np.array, (-divergence, run.theta, converged, len(run.history)))
    entropy, theta, is_converged, steps = numbers

    # The error bar takes in how far a scan of the solvent would move these conformers' mean.
    has_solvent = problem.model != "vacuum"
    radius_scales, contrasts = (
        scanned if has_solvent and settings[name] is None else np.array([getattr(solvent, name)])
        for name, scanned in (("radius_scale", RADIUS_SCALES), ("contrast", CONTRASTS))
    )
    uncertainty = None
    if converged:
        axes: dict[str, Any] = {"radius_scales": radius_scales, "contrasts": contrasts}
        uncertainty = select_fit(own, [data], model.consensus, theta=run.theta, **axes).uncertainty
    if divergence > -math.log(LOW_PHI_EFF):
        notes += (
            f"The data are far from the force field (φ_eff is {math.exp(-divergence):.2g}). Check "
            "the sample, the conditions and the solvent, and trust little beyond the overall size.",
        )
    return Inference(
        sets=(FittedSet.of(data, before, after, response),),
        fit=Reweighting(equal, entropy, theta, (before,), (after,), is_converged, steps),
        along_theta=None,
        prior_weights=None,
        conformer_rg=own.rg,
        uncertainty=uncertainty,
        settings=settings,
        notes=notes,
        curve=problem.curve,
        ensemble=ensemble,
        radius_scale=solvent.radius_scale if has_solvent else None,
        contrast=solvent.contrast if has_solvent else None,
        profiles=own,
        history=run.history,
        bias=LearnedBias(
            prior, problem.model, solvent, run.bins, run.bias, run.chains, run.guide, converged
        ),
        beside_prior=comparison,
    )


def _choose(problem: Problem, run: Run, count: int) -> tuple[np.ndarray, float]:
    """Which of the last samples to keep, and their relative entropy to the prior.

    A plain draw's mean would miss a precise curve by chance alone. This one is balanced on the main
    directions in which the profiles vary.
    """
    intensities = run.bins.intensities(problem.profiles(run.states), problem.solvent)
    weights: Float[np.ndarray, " sample"] = run.weights
    spreads = (intensities - weights @ intensities) / run.bins.sigma
    features = np.linalg.svd(spreads, full_matrices=False)[0][:, :_BALANCED_DIRECTIONS]
    divergence = weights @ run.bias.pull(intensities) - run.log_normaliser
    return draw_balanced(weights, count, problem.seed, features), max(float(divergence), 0.0)

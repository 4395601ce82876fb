"""The posterior of arithmetic on the coefficients and sigma, of conditions on them, and of new cases."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from betahat.arrays import Floats, Indices
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.transforms import is_comparison
from betahat.errors import FormulaError, ModelError
from betahat.estimation import hat
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, names_in
from betahat.inference.expressions import (
    ConditionParser,
    NotLinear,
    coefficient_finder,
    coefficients_in,
    estimated,
    linear_form,
    require_estimable,
)
from betahat.inference.notes import Unanswered
from betahat.inference.prediction import predictive
from betahat.inference.response import response_scale
from betahat.posterior.draws import Draws, check_size
from betahat.posterior.notes import NoMean
from betahat.posterior.sampling import Sampler
from betahat.sources.base import Batch


def derived_draws(sampler: Sampler, expression: str) -> Draws:
    """A linear combination is drawn directly, which keeps its digits; anything else comes from the joint draws."""
    estimate = sampler.estimate
    node, places = _read(estimate.design, expression)
    name = " ".join(expression.split())
    if (form := _linear(estimate.design, node, expression)) is not None:
        found = estimated(estimate, form[None, :-1], [name])
        if sampler.mixture:
            draws = sampler.of_mixture(sampler.mixture.of_weights(form[None, :-1]))[0] + form[-1]
        else:
            draws = sampler.combinations(found.values + form[-1], found.whitened)[0]
        return Draws.of(draws[0], [name], sampler.warnings)
    require_estimable(estimate, places)
    coef, sigma = sampler.joint
    try:
        values = Evaluator(lambda key: coef[places[key]] if key in places else sigma, expression, {}).values(node)[0]
    except RowError as error:
        where = f"{error.before} in draw {error.row + 1:,}"
        raise ModelError(f"{where}. The expression must be defined wherever the posterior reaches.") from None
    notes = [NoMean(bool(sampler.mixture))] if places and not is_comparison(node) else []
    return Draws.of(values, [name], [*notes, *sampler.warnings])


def condition_probability(sampler: Sampler, condition: str) -> float:
    """For one linear inequality c'b > d it is an exact tail, of t or of the mixture; otherwise a share of the draws."""
    estimate = sampler.estimate
    node, _ = _read(estimate.design, condition)
    if not isinstance(node, Call) or not is_comparison(node) or node.function in ("==", "!="):
        raise FormulaError("A condition is an inequality, such as 'age < 0'.", condition, node.start, node.stop)
    left, right = (_linear(estimate.design, side, condition) for side in node.arguments)
    if left is None or right is None or node.function in ("&", "|") or not (left - right)[:-1].any():
        return float(derived_draws(sampler, condition).mean())
    margin = left - right if node.function[0] == ">" else right - left
    found = estimated(estimate, margin[None, :-1], [condition])
    if mixture := sampler.mixture:
        return float(mixture.normals(mixture.of_weights(margin[None, :-1])).sf(-margin[-1])[0])
    return float(stdtr(estimate.df_resid, (found.values[0] + margin[-1]) / estimate.std_errors_of(found.whitened)[0]))


def _read(design: Design, text: str) -> tuple[Expression, dict[str, int]]:
    node = ConditionParser(text, coefficient_finder(design)).whole()
    if not names_in(node):
        raise FormulaError("This uses no coefficient.", text, node.start, node.stop)
    return node, coefficients_in(design, node, text, others=["sigma"])


def _linear(design: Design, node: Expression, text: str) -> Floats | None:
    """The weights and constant of an expression that is linear in the coefficients and free of sigma."""
    if len(coefficients_in(design, node, text, others=["sigma"])) < len(names_in(node)):
        return None
    try:
        return linear_form(design, node, text)
    except NotLinear:
        return None


def predictive_draws(sampler: Sampler, cases: Cases, mean: bool, original: bool) -> Draws:
    """x'b + sigma z/√w for each draw of b and sigma, or with `mean` x'b alone; `original` undoes a scale."""
    estimate, design = sampler.estimate, sampler.estimate.design
    response = design.formula.response.name if design.formula.response else ""
    scale = response_scale(estimate) if original else None
    if original and not scale:
        raise ModelError(f"original=True undoes a scale such as a logarithm, but the response is {response}.")
    if scale and mean and not scale.has_mean:
        raise ModelError(f"If {response} is normal, {scale.name} has no mean. Use the median of its draws.")
    centres, spreads, parts = [np.zeros(0)], [np.zeros(0)], [_Rows.none(estimate)]
    for part, batch in zip(predictive(estimate, cases), cases.batches(), strict=True):
        centres.append(part.centre)
        spreads.append(np.sqrt(part.noise) / estimate.sigma)
        check_size(max(sampler.draws, estimate.rank), sum(map(len, centres)), "Ask for fewer draws, or fewer cases.")
        parts.append(_Rows.of(estimate, batch))
    rows, relative = _Rows(*map(np.vstack, zip(*parts, strict=True))), np.concatenate(spreads)
    values, sigma = sampler.combinations(np.concatenate(centres), rows.whitened)
    if estimate.absorbed:
        values += _level_errors(sampler, rows.levels) * sigma
    errors = sampler.errors(np.column_stack([rows.design, rows.levels, relative]))
    for row, spread in zip(values, relative, strict=True):
        if not mean:
            row += spread * sigma * next(errors)
        if scale:
            row[:] = scale.mean(row, (spread * sigma) ** 2) if mean else scale.undo(row)
    names = [f"{'mean ' * mean}{scale.name if scale else response}, case {place + 1}" for place in range(len(values))]
    lacking = int(np.isnan(values[:, 0]).sum())
    notes = [Unanswered("draws", lacking, "either")] if lacking else []
    return Draws.of(values.T, names, [*notes, *sampler.warnings])


class _Rows(NamedTuple):
    """Of some cases: their rows of the design, the same whitened, and their level of each absorbed factor."""

    design: Floats
    whitened: Floats
    levels: Indices

    @classmethod
    def none(cls, estimate: Estimate) -> _Rows:
        levels = np.zeros((0, len(estimate.design.formula.absorbed)), np.intp)
        return cls(np.zeros((0, len(estimate.design.names) + 1)), np.zeros((0, estimate.rank)), levels)

    @classmethod
    def of(cls, estimate: Estimate, batch: Batch) -> _Rows:
        rows = estimate.design_rows(batch)
        whitened, levels = estimate.whiten(rows), np.zeros((batch.size, len(estimate.design.formula.absorbed)), np.intp)
        for block in filter(len, estimate.blocks(batch, fitting=False)) if estimate.absorbed else ():
            whitened[block.rows], levels[block.rows] = hat.whitened(estimate, block), np.transpose(block.levels)
        return cls(rows, whitened, levels)


def _level_errors(sampler: Sampler, levels: Indices) -> Floats:
    """Draws, in units of sigma, of the error in each case's absorbed effects. It is independent of the slopes'."""
    absorbed = sampler.estimate.absorbed
    assert absorbed is not None
    distinct, places = np.unique(levels, axis=0, return_inverse=True)
    check_size(sum(map(len, absorbed.groups)), len(distinct), "Ask for fewer cases.")
    covariance = absorbed.indicators.covariance(list(distinct.T)) - 1 / sampler.estimate.total_weight
    values, vectors = np.linalg.eigh(covariance)
    normals = sampler.generator(2).standard_normal((len(distinct), sampler.draws))
    draws: Floats = (vectors * np.sqrt(np.maximum(values, 0)) @ normals)[places.ravel()]
    return draws

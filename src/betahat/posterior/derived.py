"""The posterior of arithmetic on the coefficients and sigma, of conditions on them, and of new cases."""

from __future__ import annotations

import numpy as np
from scipy.special import stdtr

from betahat.arrays import Floats
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.transforms import is_comparison
from betahat.errors import FormulaError, ModelError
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
from betahat.inference.prediction import log_response, predictive
from betahat.posterior.draws import Draws, check_size
from betahat.posterior.notes import NoMean
from betahat.posterior.sampling import Sampler


def derived_draws(sampler: Sampler, expression: str) -> Draws:
    """A linear combination is drawn directly, which keeps its digits; anything else comes from the joint draws."""
    estimate = sampler.estimate
    node, places = _read(estimate.design, expression)
    name = " ".join(expression.split())
    if (form := _linear(estimate.design, node, expression)) is not None:
        found = estimated(estimate, form[None, :-1], [name])
        return Draws.of(sampler.combinations(found.values + form[-1], found.whitened)[0][0], [name])
    require_estimable(estimate, places)
    coef, sigma = sampler.joint
    try:
        values = Evaluator(lambda key: coef[places[key]] if key in places else sigma, expression, {}).values(node)[0]
    except RowError as error:
        where = f"{error.args[0]} in draw {error.row + 1:,}"
        raise ModelError(f"{where}. The expression must be defined wherever the posterior reaches.") from None
    return Draws.of(values, [name], [NoMean()] if places and not is_comparison(node) else ())


def condition_probability(sampler: Sampler, condition: str) -> float:
    """For one linear inequality c'b > d it is the area of t beyond (d - c'b)/se; otherwise a share of the draws."""
    estimate = sampler.estimate
    node, _ = _read(estimate.design, condition)
    if not isinstance(node, Call) or not is_comparison(node) or node.function in ("==", "!="):
        raise FormulaError("A condition is an inequality, such as 'age < 0'.", condition, node.start, node.stop)
    left, right = (_linear(estimate.design, side, condition) for side in node.arguments)
    if left is None or right is None or node.function in ("&", "|") or not (left - right)[:-1].any():
        return float(derived_draws(sampler, condition).mean())
    margin = left - right if node.function[0] == ">" else right - left
    found = estimated(estimate, margin[None, :-1], [condition])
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
    """x'b + sigma z/√w for each draw of b and sigma, or with `mean` x'b alone; `original` undoes a logarithm."""
    estimate, design = sampler.estimate, sampler.estimate.design
    response, logged = design.formula.response.name if design.formula.response else "", log_response(design)
    if original and not logged:
        raise ModelError(f"original=True undoes a logarithm, but the response is {response}.")
    centres, spreads, parts = [np.zeros(0)], [np.zeros(0)], [np.zeros((0, len(design.names) + 1))]
    for part, batch in zip(predictive(estimate, cases), cases.batches(), strict=True):
        centres.append(part.centre)
        spreads.append(np.sqrt(part.noise) / estimate.sigma)
        check_size(max(sampler.draws, estimate.rank), sum(map(len, centres)), "Ask for fewer draws, or fewer cases.")
        parts.append(estimate.design_rows(batch))
    rows, relative = np.vstack(parts), np.concatenate(spreads)
    values, sigma = sampler.combinations(np.concatenate(centres), estimate.whiten(rows))
    errors = sampler.errors(np.column_stack([rows, relative]))
    for row, spread in zip(values, relative, strict=True):
        if not mean:
            row += spread * sigma * next(errors)
        elif logged and original:  # the mean of a lognormal
            row += (spread * sigma) ** 2 * logged.log_of_base / 2
    if logged and original:
        values, response = logged.undo(values), logged.name
    names = [f"{'mean ' * mean}{response}, case {place + 1}" for place in range(len(values))]
    lacking = int(np.isnan(values[:, 0]).sum())
    return Draws.of(values.T, names, [Unanswered("draws", lacking, "either")] if lacking else [])

"""What each candidate would add to a model, by Frisch and Waugh: regress the residual on what X leaves of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design.levels import check_levels
from betahat.design.transforms import learning_calls, width
from betahat.errors import BetahatError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.estimation.passes import Passes
from betahat.estimation.refitting import refit, restrict
from betahat.formula.syntax import Name, canonical, names_in
from betahat.formula.terms import Variable
from betahat.inference.distributions import f_p_value, ratio
from betahat.inference.statistics import information
from betahat.selection.candidate_sums import Crossed, Crossing, Job, NoSums, column_keys
from betahat.selection.candidates import Candidate
from betahat.selection.notes import Unscorable
from betahat.sources.base import Batch

WIDEST = 2000
_SUMS_IN_A_PASS = 1 << 22
_SURE = 1e-7
"""The share of a sum of squares that must survive a subtraction for cross-products in float64 to be trusted."""


@dataclass(frozen=True)
class Addition:
    """The model with and without a candidate, both on the `n` rows that have the candidate's columns."""

    candidate: Candidate
    n: int
    df: int
    df_resid: int
    sse_before: float
    sse: float
    sst: float

    @property
    def code(self) -> str:
        return self.candidate.code

    @property
    def r_squared(self) -> float:
        return float(1 - ratio(self.sse, self.sst))

    @property
    def gain(self) -> float:
        """The rise in R²."""
        return float(ratio(self.sse_before - self.sse, self.sst))

    @property
    def f(self) -> float:
        return float(ratio((self.sse_before - self.sse) / self.df, self.sse / self.df_resid))

    @property
    def p_value(self) -> float:
        return float(f_p_value(self.f, self.df, self.df_resid))

    @property
    def aic(self) -> float:
        return float(information(self.sse, self.n, self.n - self.df_resid, 2))

    @property
    def aic_change(self) -> float:
        return float(information(self.n * self.sse / self.sse_before, self.n, self.df, 2))


@dataclass(frozen=True)
class Additions:
    scored: list[Addition]
    """The greatest fall in AIC first."""
    skipped: dict[str, Unscorable]
    """Why each of the other candidates has no score."""


def score_additions(model: Model, candidates: Sequence[Candidate], widest: int = WIDEST) -> Additions:
    """Each candidate added alone. One whose score the pass leaves in doubt gets a fit of its own."""
    estimate = model.estimate
    if estimate.exact:
        return Additions([], {one.code: Unscorable("exact") for one in candidates})
    base = _Base(estimate)
    scored, skipped = [], {}
    for candidate, sums in _crossed(model, base, candidates, widest):
        try:
            outcome = base.score(candidate, sums, widest) or _refitted(model, candidate)
        except BetahatError:
            outcome = Unscorable("error")
        if isinstance(outcome, Addition):
            outcome = _flaw(outcome) or outcome
        if isinstance(outcome, Unscorable):
            skipped[candidate.code] = outcome
        else:
            scored.append(outcome)
    place = {candidate: i for i, candidate in enumerate(candidates)}
    return Additions(sorted(scored, key=lambda one: (round(one.aic_change, 8), place[one.candidate])), skipped)


def _flaw(addition: Addition) -> Unscorable | None:
    if addition.df_resid < 1 or not addition.sse_before:
        return Unscorable("few rows")
    if addition.candidate.kind == "column" and addition.df > max(addition.n / 2, 5):
        return Unscorable("identifier")
    return None if addition.df else Unscorable("duplicate")


def _refitted(model: Model, candidate: Candidate) -> Addition:
    formula = model.estimate.design.formula
    big = refit(model, formula.rewritten([*(term.code for term in formula.terms), candidate.code]))
    after = big.estimate
    before = model.estimate if after.n == model.estimate.n else restrict(big, formula.terms).estimate
    sse = min(after.sse, before.sse)
    return Addition(
        candidate, after.n, after.rank - before.rank, after.df_resid, before.sse, sse, before.sst + before.absorbed_ss
    )


def _crossed(
    model: Model, base: _Base, candidates: Sequence[Candidate], widest: int
) -> Iterator[tuple[Candidate, Crossed | NoSums]]:
    design = model.estimate.design
    stacked, others = [], []
    for candidate in candidates:
        further = tuple(key for key in candidate.columns if key not in design.plan.columns)
        job = Job(candidate, base.centring(candidate), further)
        unknown = candidate.kind == "group" and not all(map(base.can_evaluate, candidate.variables))
        if unknown or design.formula.absorbed:  # whose factors only a fit can sweep out of the candidate
            yield candidate, NoSums()
        elif candidate.kind in ("square", "interaction") and base.single.issuperset(candidate.variables):
            stacked.append(job)
        else:
            others.append(job)
    extra = list(dict.fromkeys(key for job in others for key in job.further))
    shifts = base.means | _rough_means(model, others)
    step = max(_SUMS_IN_A_PASS // (len(design.names) + 2), 1)
    for start in range(0, max(len(stacked), bool(others)), step):
        jobs = stacked[start : start + step]
        sums = model.sum_blocks(Crossing(model.estimate, jobs, others, shifts, widest), extra)
        for job, zz, zx in zip(jobs, sums.zz, sums.zx, strict=True):
            yield job.candidate, Crossed((), np.array([[zz]]), zx[None])
        yield from zip((job.candidate for job in others), sums.others, strict=True)
        others, extra = [], []


def _rough_means(model: Model, jobs: Sequence[Job]) -> dict[Variable, float]:
    """Of the numeric columns that the model does not read, from their first rows."""
    variables = {
        one.expression.key: one
        for job in jobs
        for one in job.candidate.variables
        if isinstance(one.expression, Name) and one.expression.key in job.further
        if not job.candidate.plan.is_factor(one.expression)
    }
    means = Passes(model.source, list(variables), model.executor).first(_medians) if variables else None
    return {variables[key]: mean for key, mean in (means or {}).items() if key in variables}


def _medians(batch: Batch) -> dict[str, float]:
    heads = {key: column[:4096] for key, column in batch.columns.items() if isinstance(column, np.ndarray)}
    return {key: float(np.median(head[np.isfinite(head)])) for key, head in heads.items() if np.isfinite(head).any()}


class _Base:
    """The fitted model in whitened coordinates, where X'X is the identity and the residual is one more axis."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        design = estimate.design
        self.single = {
            one for one in design.formula.variables if one not in design.factors and width(one.expression) == 1
        }
        self._spanned = {tuple(sorted(term.key)) for term in design.formula.terms} | (
            {()} if estimate.centred else set()
        )
        self._noise = 512 * EPS * estimate.condition
        """What rounding can leave of a column that X spans, as a share of its sum of squares."""

    @cached_property
    def means(self) -> dict[Variable, float]:
        """Of the main effects that are one numeric column."""
        estimate = self.estimate
        return {
            term.variables[0]: float(estimate.mean_of(estimate.factor[:, columns.start]))
            for term, columns in estimate.design.terms.items()
            if estimate.centred and len(term.variables) == 1 and term.variables[0] in self.single
        }

    def can_evaluate(self, variable: Variable) -> bool:
        """Whether it needs no lag, and no centre or scale, beyond the model's own."""
        design = self.estimate.design
        node = variable.expression
        lags_known = all(name.key in design.plan.columns for name in names_in(node) if name.lag)
        return lags_known and all(canonical(call) in design.state for call in learning_calls(node))

    def centring(self, candidate: Candidate) -> tuple[bool, ...]:
        """(x - a)(z - b) adds the same to a model as xz, if that has x, z and the constant."""
        brought = {tuple(sorted(one.key for one in variables)) for variables in candidate.products}

        def allowed(variables: tuple[Variable, ...]) -> bool:
            choices = [(one.key,) if candidate.plan.is_factor(one.expression) else (one.key, "") for one in variables]
            parts = (tuple(sorted(filter(None, keys))) for keys in product(*choices))
            return len(variables) < 8 and all(part in brought or part in self._spanned for part in parts)

        return tuple(map(allowed, candidate.products))

    def score(self, candidate: Candidate, sums: Crossed | NoSums, widest: int) -> Addition | Unscorable | None:
        """The score, or why there is none; None where only a fit can tell."""
        if isinstance(sums, NoSums) or sums.zz.shape[0] > widest:
            wide = not isinstance(sums, NoSums) or sums.too_wide
            return Unscorable("wide", widest) if wide else None
        estimate, k = self.estimate, len(self.estimate.design.names)
        zz, zx = _dense(sums.zz), _dense(sums.zx)
        if sums.missing == estimate.n:
            return Unscorable("missing")
        if not (np.isfinite(zz).all() and np.isfinite(zx).all()):
            return None
        filled = zz.diagonal() > 0
        _check_new_factors(candidate, sums, filled, estimate)
        norms = np.sqrt(zz.diagonal()[filled])
        zz, zx = zz[filled][:, filled] / np.outer(norms, norms), zx[filled] / norms[:, None]
        explained, along = estimate.whiten_products(zx[:, :k]), zx[:, k]
        sse, sst = estimate.sse, estimate.sst
        noise = self._noise
        if sums.missing:
            gram = np.diag(np.append(np.ones(estimate.rank), sse)) - sums.lost
            values, vectors = np.linalg.eigh(gram[:-1, :-1])
            kept = self._clearly_positive(values, noise)
            if kept is None:
                return None
            root = vectors[:, kept] / np.sqrt(values[kept])
            explained, drift = explained @ root, gram[-1, :-1] @ root
            along, sse, sst = along - explained @ drift, gram[-1, -1] - drift @ drift, self._total(gram)
            noise /= values[kept].min(initial=1)
        left = zz - explained @ explained.T
        values, vectors = (left[0], np.ones((1, 1))) if len(left) == 1 else np.linalg.eigh(left)
        kept = self._clearly_positive(values, noise * max(len(left), 1) ** 0.5)
        if kept is None or (candidate.kind == "group" and not kept.all() and not any(dict(sums.shape).values())):
            return None  # a power that is typed in is not centred, and may only seem to be a duplicate
        after = sse - float((np.square(along @ vectors[:, kept]) / values[kept]).sum())
        n, df = estimate.n - sums.missing, int(kept.sum())
        df_resid = n - explained.shape[1] - df
        if df_resid > 0 and after < _SURE * estimate.sse:
            return None
        return Addition(candidate, n, df, df_resid, float(sse), float(after), sst)

    @staticmethod
    def _clearly_positive(values: Floats, noise: float) -> Any:
        """Which eigenvalues are not zero, or None if any is too small to tell."""
        kept = values > max(_SURE, 1e4 * noise)
        return kept if (kept | (np.abs(values) < min(noise, 1e-10))).all() else None

    def _total(self, gram: Floats) -> float:
        """The total sum of squares on the rows whose whitened cross-products are `gram`."""
        response = np.append(self.estimate.centre(self.estimate.effects), 1.0)
        if self.estimate.constant is not None:
            constant = np.append(self.estimate.constant, 0.0)
            response -= constant * (constant @ gram @ response) / (constant @ gram @ constant)
        return float(response @ gram @ response)


def _check_new_factors(candidate: Candidate, sums: Crossed, filled: Any, estimate: Estimate) -> None:
    """Refuse a factor that a fit would refuse, such as a column of numbers with a stray word."""
    for place, variables in enumerate(candidate.products):
        one = variables[0]
        if len(variables) == 1 and candidate.plan.is_factor(one.expression) and one not in estimate.design.factors:
            keys = zip(column_keys(sums.shape), filled, strict=True)
            if isinstance(one.expression, Name):
                check_levels(candidate.plan, one, [key[2] for key, used in keys if used and key[0] == place])


def _dense(matrix: Any) -> Floats:
    result: Floats = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return result

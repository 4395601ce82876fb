"""Several fits in one table, a column for each, as papers print them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from betahat.errors import counted, listing
from betahat.estimation.covariance import lag_of
from betahat.estimation.estimate import Estimate
from betahat.formula.terms import Term
from betahat.inference import statistics
from betahat.inference.comparing import same_total, why_not_comparable
from betahat.inference.distributions import ratio, t_p_value
from betahat.render.paper_rows import Labels, ModelColumn, chosen, coefficients, named, plain_name
from betahat.render.summary import baselines, proportion
from betahat.table import Table, number, printable
from betahat.table.cells import Cells, Excerpt


@dataclass(frozen=True)
class Style:
    """The options of `side_by_side`, once they are checked."""

    keep: Sequence[str] | None
    drop: Sequence[str]
    labels: Mapping[str, str]
    stars: Mapping[float, str]
    """The mark for a p-value under each level."""
    digits: int
    title: str | None
    notes: Sequence[str]
    beneath: bool


@dataclass(frozen=True)
class _Row:
    name: str
    cells: dict[str, tuple[str, str, str]]
    """By model: a value, its standard error and its stars, of which the last two may be empty."""

    @classmethod
    def of(cls, name: str, texts: Mapping[str, str]) -> _Row:
        return cls(name, {model: (text, "", "") for model, text in texts.items()})

    def __getitem__(self, model: str) -> tuple[str, str, str]:
        return self.cells.get(model, ("", "", ""))


class _ModelTable(Table):
    """To a program it has a row for each term. It is shown with rules, and with errors on lines of their own."""

    __slots__ = ("_arranged",)
    _arranged: Excerpt


def side_by_side_table(fits: Mapping[str, Estimate], style: Style, selected: Collection[str] = ()) -> Table:
    """`selected` are the names of the fits that a search chose."""
    labels = Labels(style.labels)
    columns = {model: coefficients(fit.design) for model, fit in fits.items()}
    every = [one for found in columns.values() for one in found]
    absorbed = [term for fit in fits.values() for term in fit.design.formula.absorbed]
    shown = chosen(every, absorbed, style.keep, style.drop)
    keys = {one.key for one in shown}
    hidden = {model: [one for one in found if one.key not in keys] for model, found in columns.items()}

    responses = {m: labels(response.name) for m, fit in fits.items() if (response := fit.design.formula.response)}
    said_in_title = style.title is None and len(set(responses.values())) == 1
    heading = [] if said_in_title else [_Row.of(labels("Response"), responses)]
    body = [*_estimate_rows(fits, columns, shown, labels, style), *_autoregressive_rows(fits, labels, style)]
    present, unlisted = _yes_rows(fits, columns, hidden, labels, style)
    sections = [heading, body, [*present, *_error_rows(fits, labels)], list(_statistic_rows(fits, labels, style))]

    notes = [
        _legend(fits, style),
        *_setting_notes(fits, columns, unlisted, keys, labels, selected),
        *(_formulas(fits) if style.keep is None and not style.drop and not style.labels else ()),
        *dict.fromkeys(_comparison_notes(fits)),
        *style.notes,
    ]
    title = f"Models of {listing(dict.fromkeys(responses.values()))}" if style.title is None else style.title
    corner = labels.find("term") or ""
    labels.check()

    rows = [row for section in sections for row in section]
    table = _ModelTable(
        {"term": [row.name for row in rows]} | {model: [_in_line(*row[model]) for row in rows] for model in fits},
        title,
        notes,
    )
    table._arranged = _arranged(list(fits), sections, corner, style.beneath)
    return table


def _in_line(value: str, error: str, stars: str) -> str:
    return f"{value} {error}{stars}" if error else value


def _arranged(models: list[str], sections: list[list[_Row]], corner: str, beneath: bool) -> Excerpt:
    lines: list[list[str]] = []
    starts, with_next = [], set()
    for section in sections:
        starts.append(len(lines))
        for row in section:
            cells = [row[model] for model in models]
            if beneath and any(error for _, error, _ in cells):
                with_next.add(len(lines))
                lines.append([row.name, *(value + stars for value, _, stars in cells)])
                lines.append(["", *(error for _, error, _ in cells)])
            else:
                lines.append([row.name, *(_in_line(*cell) for cell in cells)])
    names, *texts = ([printable(text) for text in column] for column in zip(*lines, strict=True))
    estimates = range(starts[1], starts[2])
    columns = [Cells(printable(m), column, False, True, estimates) for m, column in zip(models, texts, strict=True)]
    with_next.update(range(starts[-1], len(lines) - 1))
    rules = tuple(sorted(set(starts) - {0}))
    return Excerpt([Cells(printable(corner), names, False), *columns], rules=rules, with_next=frozenset(with_next))


# The rows.


def _estimate_rows(
    fits: Mapping[str, Estimate],
    columns: Mapping[str, list[ModelColumn]],
    shown: list[ModelColumn],
    labels: Labels,
    style: Style,
) -> Iterable[_Row]:
    rows: dict[object, _Row] = {}
    for one in shown:
        if one.key not in rows:
            rows[one.key] = _Row(labels.coefficient(one), {})
    for model, fit in fits.items():
        values, p_values = fit.coef, t_p_value(statistics.t_values(fit), fit.coef_df)
        for one in columns[model]:
            if one.key in rows:
                j = one.place
                rows[one.key].cells[model] = _cell(values[j], fit.std_errors[j], p_values[j], style)
    return rows.values()


def _autoregressive_rows(fits: Mapping[str, Estimate], labels: Labels, style: Style) -> Iterable[_Row]:
    rows: dict[int, _Row] = {}
    for model, fit in fits.items():
        if fit.errors and style.keep is None:
            errors = fit.errors.vcov.diagonal() ** 0.5
            p_values = t_p_value(ratio(fit.errors.phi, errors), fit.ordinary.df_resid)
            for lag, (value, error, p) in enumerate(zip(fit.errors.phi, errors, p_values, strict=True), 1):
                row = rows.setdefault(lag, _Row(labels(f"error(t-{lag})"), {}))
                row.cells[model] = _cell(value, error, p, style)
    return rows.values()


def _cell(value: float, error: float, p: float, style: Style) -> tuple[str, str, str]:
    """Both to the same place: the estimate's `digits`, or finer if the error needs it to show two."""
    digits = style.digits
    if math.isnan(value):
        return "aliased", "", ""
    if not 0 < error < math.inf:
        return number(value, digits), "(undefined)" * math.isnan(error), ""
    stars = next((mark for level, mark in sorted(style.stars.items()) if p < level), "")
    decimals = max(digits - 1 - math.floor(math.log10(max(abs(value), error))), 1 - math.floor(math.log10(error)), 0)
    if decimals > 8 or abs(value) >= 1e12:
        return f"{value:.{digits}g}", f"({error:.{max(digits - 1, 2)}g})", stars
    form = f"z{',' if max(abs(value), error) >= 1e4 else ''}.{decimals}f"
    return f"{value:{form}}", f"({error:{form}})", stars


def _yes_rows(
    fits: Mapping[str, Estimate],
    columns: Mapping[str, list[ModelColumn]],
    hidden: Mapping[str, list[ModelColumn]],
    labels: Labels,
    style: Style,
) -> tuple[list[_Row], dict[str, list[ModelColumn]]]:
    """A row for each factor that is absorbed or hidden, and each labelled pattern; and what else is hidden."""
    rows: list[_Row] = []
    unlisted = {model: [one for one in found if one.term.variables] for model, found in hidden.items()}
    for pattern in style.labels:
        groups = {model: named(pattern, found) if "*" in pattern else [] for model, found in unlisted.items()}
        whole = {one.key for group in groups.values() for one in group if pattern not in one.names}
        if whole:
            marks = {model: "yes" if len(group) >= len(whole) else "some" for model, group in groups.items() if group}
            rows.append(_Row.of(labels(pattern), marks))
            unlisted = {model: [one for one in found if one.key not in whole] for model, found in unlisted.items()}

    def same(term: Term, fit: Estimate) -> frozenset[tuple[str, bool]]:
        """A year that is a number in one model is not the factor of another."""
        factors = fit.design.formula.absorbed
        return frozenset((plain_name(v), term in factors or v in fit.design.plan.factors) for v in term.variables)

    factors: dict[frozenset[tuple[str, bool]], Term] = {}
    for model, fit in fits.items():
        left_out = set(unlisted[model])
        in_sight = {one.term for one in columns[model] if one not in left_out}
        out_of_sight = dict.fromkeys(one.term for one in unlisted[model] if one.column.cell)
        terms = [*fit.design.formula.absorbed, *(term for term in out_of_sight if term not in in_sight)]
        factors |= {key: term for term in terms if (key := same(term, fit)) not in factors}
        unlisted[model] = [one for one in unlisted[model] if one.term in in_sight or not one.column.cell]
    had = {
        model: {same(term, fit) for term in (*fit.design.formula.absorbed, *fit.design.formula.terms)}
        for model, fit in fits.items()
    }
    for key, term in factors.items():
        name = labels.term(term)
        name = labels(name if name.casefold().endswith(("effects", " fe")) else f"{name} effects")
        rows.append(_Row.of(name, {model: "yes" for model in fits if key in had[model]}))
    return rows, unlisted


def _kind_of_errors(fit: Estimate) -> str:
    name = kind.name if (kind := fit.robust or fit.errors) else "classical"
    return f"HAC({lag_of(name, fit.n)})" if name == "HAC" else name


def _error_rows(fits: Mapping[str, Estimate], labels: Labels) -> Iterator[_Row]:
    if any(fit.robust or fit.errors for fit in fits.values()):
        yield _Row.of(labels("Standard errors"), {model: _kind_of_errors(fit) for model, fit in fits.items()})
    clusters = {
        model: "; ".join(f"{n:,} ({labels(way)})" for way, n in zip(ways, fit.robust.clusters.counts, strict=False))
        for model, fit in fits.items()
        if (ways := fit.design.plan.clusters) and fit.robust and fit.robust.clusters
    }
    if clusters:
        yield _Row.of(labels("Clusters"), clusters)


def _is_survey(fit: Estimate) -> bool:
    """Sampling weights have no scale and give no likelihood, so neither sigma nor AIC means anything."""
    return bool(fit.design.plan.weights) and fit.design.plan.weighting == "sampling"


def _statistic_rows(fits: Mapping[str, Estimate], labels: Labels, style: Style) -> Iterator[_Row]:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for model, fit in fits.items():
        aic = f"{statistics.aic(fit):,.1f}" if fit.sse else "undefined"
        for name, text in {
            "Rows": f"{fit.n:,}",
            "R²": proportion(statistics.r_squared(fit)),
            "Adjusted R²": proportion(statistics.adjusted_r_squared(fit)),
            "Within R²": proportion(statistics.within_r_squared(fit)) if fit.absorbed else "",
            "Sigma": "" if _is_survey(fit) else number(fit.sigma, style.digits + 1),
            "AIC": "" if _is_survey(fit) else aic,
        }.items():
            rows[name][model] = text
    return (_Row.of(labels(name), texts) for name, texts in rows.items() if any(texts.values()))


# The notes.


def _legend(fits: Mapping[str, Estimate], style: Style) -> str:
    classical = not any(fit.robust or fit.errors for fit in fits.values())
    key = "; ".join(f"{mark} p < {level:g}" for level, mark in sorted(style.stars.items(), reverse=True))
    return f"{'Classical standard' if classical else 'Standard'} errors are in brackets." + f" {key}." * bool(key)


def _formulas(fits: Mapping[str, Estimate]) -> Iterator[str]:
    texts = {model: " ".join(fit.design.formula.text.split()) for model, fit in fits.items()}
    if len(fits) > 1 and len(set(texts.values())) == 1:
        texts = {"All": next(iter(texts.values()))}
    return (f"{model}{'' if model.endswith(')') else ':'} {text}" for model, text in texts.items())


def _setting_notes(
    fits: Mapping[str, Estimate],
    columns: Mapping[str, list[ModelColumn]],
    unlisted: Mapping[str, list[ModelColumn]],
    shown: Collection[object],
    labels: Labels,
    selected: Collection[str],
) -> Iterator[str]:
    """What the rows do not say. Each sentence comes once, with the models of which it is true."""
    models: dict[str, list[str]] = defaultdict(list)
    for model, fit in fits.items():
        plan = fit.design.plan
        in_sight = [one for one in columns[model] if one.key in shown]
        terms = {one.term for one in in_sight}
        lacking = fit.aliased | fit.unidentified
        included = [one for one in unlisted[model] if not lacking[one.place]]
        others = (labels.coefficient(one) if one.term in terms else labels.term(one.term) for one in included)
        # A term inside a hidden interaction is still an effect at that interaction's baselines.
        wider = (term for term in plan.formula.terms if any(one.key and one.key <= term.key for one in terms))
        factors = {variable.name: variable for term in wider for variable in term.variables}
        bases = [
            f"{labels.variable(factors[name]) or plain_name(factors[name])} = {level}"
            for name, level in baselines(fit).items()
            if name in factors
        ]
        aliased = [labels.coefficient(one) for one in columns[model] if lacking[one.place]]
        weighting = {"precision": ", with sigma at weight 1"}.get(plan.weighting, f", as {plan.weighting} weights")
        for clause in (
            included and f"included but not shown: {listing(dict.fromkeys(others), 20)}",
            bases and f"baseline{'s' * (len(bases) > 1)}: {'; '.join(bases)}",
            plan.formula.offsets and f"the model includes {listing(labels(one.name) for one in plan.formula.offsets)}",
            plan.weights and f"weighted by {labels(plan.weights)}{weighting}",
            plan.excluded and f"{counted(len(plan.excluded), 'row')} excluded",
            model in selected and "chosen by a search, for which the standard errors do not allow",
            fit.errors and f"the errors are {fit.errors.name}, with R² and sigma of the whitened rows",
            not fit.centred and "there is no constant, so R² is uncentred",
            aliased and f"there is no coefficient for {listing(aliased)}, whose effect the rest of the model takes up",
        ):
            if clause:
                models[str(clause)].append(model)
    for clause, which in models.items():
        everywhere = f"{clause[0].upper()}{clause[1:]}."
        yield everywhere if len(which) == len(fits) else f"In {listing(which, 20)}, {clause}."


def _comparison_notes(fits: Mapping[str, Estimate]) -> Iterator[str]:
    """Fits fall into groups that share their response, rows and weights. Only inside one do the statistics compare."""
    groups: list[list[str]] = []
    for model, fit in fits.items():
        if home := next((group for group in groups if not why_not_comparable(fits[group[0]], fit)), None):
            home.append(model)
        else:
            groups.append([model])
    for group in groups:
        first, members = fits[group[0]], listing(group, 20)
        if len(group) > 1 and any(fits[model].errors for model in group):
            yield f"Compare {members} by AIC, which counts the errors' coefficients, and not by R² or sigma."
        elif others := [model for model in group if not same_total(first, fits[model])]:
            yield f"R² of {group[0]} cannot be compared with that of {listing(others)}: the totals differ."
        within = {model: frozenset(term.key for term in fits[model].design.formula.absorbed) for model in group}
        if len(set(within.values()) - {frozenset()}) > 1:
            yield "Within R² can be compared only between models that absorb the same factors."
    if len(groups) > 3:
        shared = "; ".join(listing(group, 20) for group in groups if len(group) > 1)
        yield (
            "R², sigma and AIC cannot be compared between models whose responses, rows or weights differ. "
            + (f"These share them: {shared}." if shared else "No two here share them.")
        )
        return
    for one, other in combinations(groups, 2):
        cause = why_not_comparable(fits[one[0]], fits[other[0]])
        why = "their responses differ" if cause and cause.what == "responses" else cause  # the table names them
        yield f"R², sigma and AIC of {listing(one)} cannot be compared with those of {listing(other)}: {why}."

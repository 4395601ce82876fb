"""All the fits of one call, and their numbers side by side."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design.design import Design
from betahat.design.transforms import learning_calls
from betahat.errors import BetahatError, ModelError
from betahat.estimation.model import Absent, Model, conventions_of
from betahat.formula.syntax import canonical
from betahat.inference.distributions import ratio, t_p_value
from betahat.inference.terms import contrasted_factors
from betahat.linalg.threads import in_threads
from betahat.many import notes
from betahat.many.family import Family
from betahat.many.keys import Keys
from betahat.many.readers import StreamedRows
from betahat.many.request import Window
from betahat.many.results import DOUBLED, FLOAT64, NO_FIT, SINGLE, Results
from betahat.note import Note

_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class Fits:
    formula: str
    by: tuple[str, ...]
    window: Window | None
    keys: Keys
    families: tuple[Family, ...]
    """One for each response, or one for all of them."""
    remarks: tuple[Note | str, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has only the columns in use; or none, if those are gone or changed."""
        families = self.families
        if any(family.reader for family in families):
            names = [name for family in families for name in family.design.plan.kinds] + list(self.by)
            names += self.keys.responses if families[0].responses else ()
            try:
                source = families[0].source.only(list(dict.fromkeys(names)))
            except BetahatError:
                families = self.without_rows().families
            else:
                families = tuple(_on_source(family, source) for family in families)
        return Fits, (self.formula, self.by, self.window, self.keys, families, self.remarks)

    @property
    def design(self) -> Design:
        return self.families[0].design

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The coefficients. Responses may differ in theirs, if a level has rows for only some."""
        widest_first = sorted(self.families, key=lambda family: -len(family.design.names))
        return tuple(dict.fromkeys(name for family in widest_first for name in family.design.names))

    @cached_property
    def results(self) -> Results:
        if len(self.families) == 1:
            return self.families[0].results
        first, size = self.families[0].results, self.keys.per_response
        whole = Results.empty(len(self.keys), len(self.names), len(first.baselines), bool(len(first.df)))
        whole.coef[:] = whole.se[:] = np.nan
        for place, family in enumerate(self.families):
            fits, rows = slice(place * size, (place + 1) * size), list(map(self.names.index, family.design.names))
            for name, values in family.results.arrays.items():
                whole.arrays[name][rows if name in ("coef", "se", "aliased") else ..., fits] = values
            whole.reasons |= {fit + place * size: reason for fit, reason in family.results.reasons.items()}
        return whole

    @cached_property
    def p_values(self) -> Floats:
        results = self.results
        df: Any = results.df_of_tests
        p = np.empty(results.coef.shape)

        def fill(fits: slice) -> None:
            p[:, fits] = t_p_value(ratio(results.coef[:, fits], results.se[:, fits]), df[fits])

        list(in_threads(fill, [slice(start, start + 4096) for start in range(0, len(df), 4096)]))
        return p

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """For each factor with a baseline, the levels of the response that has most."""
        designs = [family.design for family in self.families]
        return {
            self.design.plan.factors[place].name: max((design.levels[place] for design in designs), key=len)
            for place in sorted(self.design.layout.contrasted)
        }

    @cached_property
    def own_baselines(self) -> dict[str, Any]:
        """For each of those factors, each fit's baseline where it is not the first of the `levels`; otherwise None."""
        found = {}
        for place, (name, levels) in zip(sorted(self.design.layout.contrasted), self.levels.items(), strict=True):
            parts = []
            for family in self.families:
                labels = np.array([None if one == levels[0] else one for one in family.design.levels[place]], object)
                parts.append(np.where(family.results.route == NO_FIT, None, labels[family.results.baselines[place]]))
            found[name] = np.concatenate(parts)
        return found

    @cached_property
    def rebased(self) -> Mask:
        """The coefficients that mean something else in their fit, because its baseline is another."""
        result = np.zeros(self.results.coef.shape, bool)
        family = max(self.families, key=lambda family: len(family.design.names))
        design = family.design
        if not self.own_baselines:
            return result
        coded = contrasted_factors(design)
        terms = {term.key: columns for term, columns in design.terms.items()}
        terms |= {frozenset(): slice(0, 1)} if design.formula.intercept else {}
        for term, columns in design.terms.items():
            for factor in coded[columns.start]:
                moved = self.own_baselines[factor.name].astype(bool)
                # The term without the factor is the effect at the baseline; so is a term that spans it.
                rest = term.key - {factor.key}
                spanning = [span for key, span in terms.items() if rest <= key and factor.key not in key]
                for span in (columns, *([terms[rest]] if rest in terms else spanning[:1])):
                    result[span] |= moved
        return result & ~np.isnan(self.results.coef)

    def family_of(self, fit: int) -> tuple[Family, int]:
        family, place = divmod(fit, len(self.keys) // len(self.families))
        return self.families[family], place

    def model(self, fit: int) -> Model:
        family, place = self.family_of(fit)
        if family.results.route[place] == NO_FIT:
            raise ModelError(f"There is no fit for {self.keys.labels([fit])[0]}. {family.results.reasons[place]}")
        estimate = family.estimate(place)
        source = family.source if family.reader is None else family.reader.source_of(place, family.source)
        return replace(family.model(estimate, source), reading=source.notes(estimate.design.plan.columns))

    def without_rows(self) -> Fits:
        """As it would be if it were saved and loaded."""
        source, kinds = self.families[0].source, dict(zip(self.keys.names, self.keys.kinds, strict=True))
        if isinstance(source, Absent):
            return self
        kinds |= dict.fromkeys(self.keys.responses if self.families[0].responses else (), "number")
        for family in self.families:
            kinds |= family.design.plan.kinds
        dates = [name for name, kind in kinds.items() if kind == "date"]
        absent = Absent(list(kinds), kinds, source.label, list(filter(None, map(source.zoned, dates))))
        families = []
        for family in self.families:
            fits = {route: np.flatnonzero(family.results.route == route) for route in (FLOAT64, DOUBLED, SINGLE)}
            singles = {fit: family.estimate(fit) for fit in fits.pop(SINGLE).tolist()}
            kept = {route: family.summaries(some, route) for route, some in fits.items() if len(some)}
            families.append(replace(_on_source(family, absent), reader=None, kept=kept, singles=singles))
        return replace(self, families=tuple(families))

    @property
    def conventions(self) -> tuple[Note, ...]:
        kinds = {**self.design.plan.kinds, **dict(zip(self.keys.names, self.keys.kinds, strict=True))}
        return conventions_of(replace(self.design.plan, kinds=kinds), self.families[0].source)

    @cached_property
    def traits(self) -> dict[Any, Mask]:
        """The fits that have each trait of `notes.Some`."""
        results = self.results
        fitted = results.route != NO_FIT
        return {
            "missing": ~fitted,
            "baseline": self.rebased.any(0),
            "lacking": fitted & (np.isnan(results.coef) & ~results.aliased).any(0),
            "aliased": results.aliased.any(0),
            "exact": results.sse == 0,
        }

    def note_of(self, fit: int) -> Note | str:
        results = self.results
        if fit in results.reasons:
            return results.reasons[fit]
        aliased, names = results.aliased[:, fit], np.array(self.names, object)
        baselines = tuple((name, levels[fit]) for name, levels in self.own_baselines.items() if levels[fit])
        lacking = names[np.isnan(results.coef[:, fit]) & ~aliased]
        return notes.Caveats(baselines, tuple(lacking), tuple(names[aliased]), bool(results.sse[fit] == 0))

    def notes(self) -> Iterator[Note | str]:
        plan = self.design.plan
        for trait, fits in self.traits.items():
            if len(found := np.flatnonzero(fits)):
                reason = self.results.reasons.get(int(found[0]))
                yield notes.Some(trait, len(found), tuple(self.keys.labels(found[:_EXAMPLES])), reason)
        if self.own_constants:
            yield notes.OwnConstants(self.own_constants)
        if plan.lags:
            yield notes.LagsWithin(self.by, plan.time, self.window is not None)
        if self.robust:
            yield notes.OwnErrors(self.robust)
        yield from self.remarks

    @cached_property
    def own_constants(self) -> tuple[str, ...]:
        """The calls, as they are written, for which each fit learns constants from its own rows."""
        written = []
        for design in (family.design for family in self.families):
            formula = design.formula
            for variable in (*filter(None, [formula.response]), *formula.variables, *formula.offsets):
                calls = learning_calls(variable.expression)
                written += [design.plan.written(call) for call in calls if design.state[canonical(call)]]
        return tuple(dict.fromkeys(written))

    @property
    def robust(self) -> str | None:
        """The name of the covariance, unless it is the classical one."""
        kind, lag = self.families[0].covariance
        if self.design.plan.clusters:
            return "clustered"
        return None if kind == "CLASSICAL" else kind if lag is None else f"{kind}({lag})"

    def series_of(self, fits: Indices) -> Indices:
        """For windows, a number that is the same for those of one response and one group."""
        changes = np.zeros(self.keys.per_response, bool)
        for column in self.keys.columns[:-1]:
            values = getattr(column, "codes", column)
            changes[1:] |= values[1:] != values[:-1]
        series = changes.cumsum()
        response, place = np.divmod(fits, self.keys.per_response)
        result: Indices = response * (series[-1] + 1) + series[place]
        return result


def _on_source(family: Family, source: Any) -> Family:
    reader = family.reader.with_source(source) if isinstance(family.reader, StreamedRows) else family.reader
    return replace(family, source=source, reader=reader)

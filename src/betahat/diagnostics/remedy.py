"""A change to a model, as data. Following the advice, wording it and printing its command all start from this."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from betahat.estimation.model import Model
from betahat.estimation.refitting import updated, without


@dataclass(frozen=True)
class Remedy:
    """The parts of a formula are spelt as in a formula."""

    response: str | None = None
    replaced: tuple[tuple[str, str], ...] = ()
    """Variables, each with what takes its place in every term."""
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    cov: str | None = None
    cluster: str | None = None
    errors: str | None = None
    """Empty where a robust covariance takes the place of the model's own."""
    absorbed: tuple[str, ...] = ()
    exclude: tuple[int, ...] = ()
    """Rows of the source, counted from 1."""

    @property
    def changes_formula(self) -> bool:
        return bool(self.response or self.replaced or self.added or self.dropped or self.absorbed)

    def formula(self, model: Model) -> str:
        """The model's formula after the change."""
        return self.spelt_out(model) if self.changes_formula else model.estimate.design.formula.text

    def spelt_out(self, model: Model) -> str:
        """The same, always term by term."""
        formula, new = model.estimate.design.formula, dict(self.replaced)
        assert formula.response is not None
        kept = (term for term in formula.terms if term.code not in self.dropped)
        terms = (":".join(dict.fromkeys(new.get(one.code, one.code) for one in term.variables)) for term in kept)
        text = formula.rewritten(dict.fromkeys((*terms, *self.added)))
        for place, factor in enumerate(self.absorbed):
            text += f" {'+' if place or formula.absorbed else '|'} {factor}"
        return (self.response or formula.response.code) + text.removeprefix(formula.response.code)

    def options(self) -> dict[str, Any]:
        """The keywords of `fit` that change. Each cure for dependent errors takes the place of the others."""
        options = {"cov": self.cov, "cluster": self.cluster, "errors": self.errors, "exclude": list(self.exclude)}
        given = {name: value for name, value in options.items() if value}
        return (dict.fromkeys(("cov", "errors")) if self.cov or self.cluster or self.errors else {}) | given

    def applied(self, model: Model) -> Model:
        options = {name: value for name, value in self.options().items() if name != "exclude"}
        if self.changes_formula or options:
            model = updated(model, self.formula(model) if self.changes_formula else None, **options)
        return without(model, [f"row {row}" for row in self.exclude]) if self.exclude else model

    def then(self, later: Remedy) -> Remedy:
        """Both changes as one, where `later` is to the model that this one gives."""
        again, introduced = dict(later.replaced), {new for _, new in self.replaced}
        replaced = [(old, again.get(new, new)) for old, new in self.replaced]
        replaced += [pair for pair in later.replaced if pair[0] not in (*introduced, *self.added)]
        added = (*(term for term in self.added if term not in again), *later.added)
        added += tuple(
            again[term] for term in self.added if term in again and again[term] not in dict(replaced).values()
        )
        return Remedy(
            later.response or self.response,
            tuple((old, new) for old, new in replaced if old != new),
            added,
            self.dropped + later.dropped,
            later.cov or self.cov,
            later.cluster or self.cluster,
            later.errors or self.errors,
            self.absorbed + later.absorbed,
            tuple(sorted({*self.exclude, *later.exclude})),
        )

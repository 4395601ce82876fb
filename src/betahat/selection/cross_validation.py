"""Cross-validation of a search, and not only of its result: each fold's training set chooses its own terms."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.linalg.threads import single_threaded_blas
from betahat.progress import Progress
from betahat.selection.few_rows import FewRows
from betahat.selection.full_model import Candidates
from betahat.selection.search import Search
from betahat.validation.cross_validation import Training, Validated, in_fold, validated
from betahat.validation.errors import Scored
from betahat.validation.folds import Folds
from betahat.validation.notes import Caveat
from betahat.validation.scoring import Scorer


def cross_validate_search(
    candidates: Candidates, search: Search, model: Model, folds: Folds, time_limit: float
) -> tuple[Validated, dict[str, float]]:
    """The errors, and the share of the folds that chose each term. `model` is the one chosen on all rows."""
    full, search = Training(candidates.full, folds), replace(search, top=1, each_size=False)
    end, chosen, stopped = time.monotonic() + time_limit, {}, False
    with single_threaded_blas(), Progress("Searching in each fold", len(folds.tested)) as progress:
        for part, rows in _training_sets(candidates, folds, full):
            now = time.monotonic()
            with in_fold(folds, part):
                criterion = search.criterion_for(candidates.posed(rows))
            outcome = search.run(criterion, now + (end - now) / (folds.parts - part), lambda _: None)
            if outcome.stopped == "interrupted":
                raise KeyboardInterrupt
            chosen[part], stopped = outcome.best[0].model, stopped or bool(outcome.stopped)
            progress.update(len(chosen))
    scorer = Scorer.of(model)
    scores: dict[int, Scored] = {}
    for terms in set(chosen.values()):
        training = Training(candidates.fitted(terms), folds, None if candidates.wide else full)
        scores |= training.scores(scorer, [part for part in chosen if chosen[part] == terms])
    result = validated(model.estimate, (candidates.few or candidates.full.estimate).design.plan, scorer, folds, scores)
    result.notes.extend([Caveat("stopped")] * stopped)
    counts = Counter(name for terms in chosen.values() for name in candidates.names(terms))
    return result, {term.name: counts[term.name] / len(chosen) for term in candidates.formula.terms}


def _training_sets(candidates: Candidates, folds: Folds, full: Training) -> Iterator[tuple[int, Estimate | FewRows]]:
    if candidates.few is None:
        return full.estimates(folds.tested)
    few, codes = candidates.few, full.codes[full.codes >= 0]
    return ((part, few.on(folds.trains(part, codes))) for part in folds.tested)

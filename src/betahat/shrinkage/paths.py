"""Solutions along a path of penalties. The lasso works on the columns that may soon enter, and then checks the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.errors import ModelError
from betahat.linalg.threads import in_threads
from betahat.shrinkage import homotopy
from betahat.shrinkage.groups import ROUNDING, group_norms, group_paths
from betahat.spelling import option

_STAGE = 16
"""The penalties that are solved on one choice of columns."""
_SPARE = 120
"""The groups that are chosen beside those that are in."""
_SLACK = 1e-7
"""How far a solution may miss the optimality conditions, as a share of the penalty."""


@dataclass(frozen=True, eq=False)
class PenalisedProblem:
    """To minimise |y - x b|²/2 plus the penalty."""

    x: Floats
    y: Floats
    groups: Indices
    """The number of each column's group, from 0 and in order."""
    roots: Floats
    """Of each group's number of independent columns. Its other columns are zero."""
    tolerance: float = 1e-10
    """To which groups are solved, as a share of the penalty. Single columns are solved exactly."""

    @cached_property
    def products(self) -> Floats:
        return self.y @ self.x

    def pulls(self, fitted: Floats) -> Floats:
        """For each row of fitted values, the least penalty at which its residual would leave each group at 0."""
        return group_norms((self.y - fitted) @ self.x, self.groups) / self.roots

    @cached_property
    def largest_penalty(self) -> float:
        """The least at which the lasso keeps nothing."""
        return float((group_norms(self.products, self.groups) / self.roots).max(initial=0))

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues of x'x that are not 0, and x' times the left singular vectors of x."""
        wide = self.x.shape[1] > len(self.x)
        values, vectors = np.linalg.eigh(self.x @ self.x.T if wide else self.x.T @ self.x)
        real = values > 1e-14 * values.max(initial=0)
        return values[real], self.x.T @ vectors[:, real] if wide else vectors[:, real] * np.sqrt(values[real])


def ridge_path(problem: PenalisedProblem, penalties: Floats) -> Floats:
    """(x'x + penalty)⁻¹x'y, a row for each penalty."""
    values, vectors = problem.spectrum
    solutions: Floats = (problem.products @ vectors / values / (values + penalties[:, None])) @ vectors.T
    return solutions


class _Progress:
    """A problem's lasso solutions so far, and the groups on which it works next."""

    def __init__(self, problem: PenalisedProblem, penalties: Floats) -> None:
        self.problem, self.penalties = problem, penalties
        self.solutions = np.zeros((len(penalties), len(problem.groups)))
        self.done = int(np.count_nonzero(penalties >= problem.largest_penalty * (1 - 1e-12)))
        self.last = np.zeros(len(problem.groups))
        self.pulls = group_norms(problem.products, problem.groups) / problem.roots
        self.spare, self.stuck = _SPARE, False
        self.columns, self.x = np.arange(0), problem.x[:, :0]

    @property
    def wanted(self) -> int:
        """How many groups it should work on."""
        size = np.count_nonzero(group_norms(self.last, self.problem.groups)) + self.spare
        return len(self.pulls) if 2 * size > len(self.pulls) else int(size)

    @property
    def groups(self) -> Indices:
        """Those of the chosen columns, numbered anew."""
        return np.unique(self.problem.groups[self.columns], return_inverse=True)[1]

    def choose(self, size: int, in_first: bool = False) -> tuple[Floats, Floats]:
        """Take the groups that are in, and those nearest to entering. Returns their x'x and x'y."""
        problem, chosen = self.problem, np.zeros(len(self.pulls), bool)
        chosen[np.argsort(np.where(group_norms(self.last, problem.groups), -np.inf, -self.pulls))[:size]] = True
        self.columns = np.flatnonzero(chosen[problem.groups])
        if in_first:
            self.columns = self.columns[np.argsort(self.last[self.columns] == 0, kind="stable")]
        self.x = problem.x[:, self.columns]
        return self.x.T @ self.x, problem.products[self.columns]

    def accept(self, found: Floats) -> None:
        """Keep the solutions, up to the first that is not optimal among all the columns."""
        problem, solutions = self.problem, self.solutions[self.done : self.done + len(found)]
        penalties = self.penalties[self.done : self.done + len(found), None]
        solutions[:] = 0.0
        solutions[:, self.columns] = found = found[: len(solutions)]
        pulls = problem.pulls(found @ self.x.T)
        excess = pulls - penalties
        np.abs(excess, out=excess, where=group_norms(solutions, problem.groups) > 0)
        rounding = 5 * ROUNDING * (problem.largest_penalty + np.abs(found).sum(axis=1, keepdims=True))
        optimal = (excess <= (_SLACK + problem.tolerance) * penalties + rounding).all(axis=1)
        good = int(np.append(optimal, False).argmin())
        self.pulls = pulls[min(good, len(pulls) - 1)]
        if good:
            self.done, self.last, self.stuck = self.done + good, solutions[good - 1], False
        elif len(self.columns) < len(problem.groups):
            self.spare *= 2
        elif self.stuck:
            raise ModelError(
                f"At a penalty of {penalties.item(0):.3g} the columns are too nearly collinear for the lasso to be "
                f"solved. Give a larger {option('penalty')}, or use {option('method', 'ridge')}."
            )
        else:
            self.stuck = True


def lasso_paths(problems: Sequence[PenalisedProblem], penalties: Floats) -> list[Floats]:
    """For each problem, a row for each of the falling penalties."""
    everyone = [_Progress(problem, penalties) for problem in problems]
    while working := [one for one in everyone if one.done < len(penalties)]:
        single = [one for one in working if len(one.pulls) == len(one.last) and not one.stuck]
        _by_newton([one for one in working if one not in single])
        if single:
            _by_homotopy(single)
    return [one.solutions for one in everyone]


def _ahead(stack: Sequence[_Progress], length: int) -> Floats:
    """Each problem's next penalties. One that is near the end repeats its last."""
    done, penalties = [one.done for one in stack], stack[0].penalties
    return penalties.take(np.add.outer(done, np.arange(min(length, len(penalties) - min(done)))), mode="clip")


def _by_newton(working: Sequence[_Progress]) -> None:
    """Problems whose chosen columns fall into the same groups are solved as a stack."""
    stacks: dict[tuple[int, bytes], list[tuple[_Progress, Floats, Floats]]] = defaultdict(list)
    for one in working:
        gram, products = one.choose(one.wanted)
        length = 1 if one.stuck else len(one.penalties) if len(products) == len(one.last) else _STAGE
        stacks[length, one.groups.tobytes()].append((one, gram, products))

    def solve(key: tuple[int, bytes]) -> None:
        stack, grams, sums = zip(*stacks[key], strict=True)
        starts = np.array([one.last[one.columns] for one in stack])
        roots = np.array([one.problem.roots[np.unique(one.problem.groups[one.columns])] for one in stack])
        bounds = _ahead(stack, key[0])[:, :, None] * roots[:, None]
        tolerances = np.array([one.problem.tolerance for one in stack])
        found = group_paths(np.array(grams), np.array(sums), stack[0].groups, starts, bounds, tolerances)
        for one, solutions in zip(stack, found, strict=True):
            one.accept(solutions)

    mapped = in_threads if any(len(one.columns) >= _SPARE for one in working) else map
    list(mapped(solve, list(stacks)))


def _by_homotopy(stack: Sequence[_Progress]) -> None:
    size, penalties = max(one.wanted for one in stack), stack[0].penalties
    length = len(penalties) if all(size >= len(one.last) for one in stack) else _STAGE
    # A problem with fewer columns than the others is filled up with zeros.
    tableau, lines, signs = (np.zeros((len(stack), *shape, size)) for shape in ([size], [2], []))

    def prepare(place: int) -> None:
        one = stack[place]
        gram, products = one.choose(size, in_first=True)
        part, active = slice(len(products)), np.sign(one.last[one.last != 0])
        with suppress(np.linalg.LinAlgError):  # the problem then stays empty, and is left to Newton's method
            lines[place, :, part] = homotopy.swept(gram, products, active)
            tableau[place, part, part], signs[place, : len(active)] = gram, active

    mapped = in_threads if size >= _SPARE else map
    list(mapped(prepare, range(len(stack))))
    found = homotopy.follow(tableau, lines, signs, _ahead(stack, length), ROUNDING * stack[0].problem.largest_penalty)
    list(mapped(lambda i: stack[i].accept(found[i, :, : len(stack[i].columns)]), range(len(stack))))

"""Every public method of a fit, on every kind of fit."""

import numpy as np
import pytest
from kinds import textbook
from kinds.questions import QUESTIONS, answer, ask
from kinds.table import (
    DIFFERENT,
    KINDS,
    REFUSED,
    TWINS,
    N,
    agree,
    entry,
    fitted,
    formula_of,
    refusal,
    reloaded,
    twin,
)

import betahat as bh

DESCRIPTIONS = {"formula", "terms", "aliased", "dropped", "notes", "errors", "absorbed"}
# A report is slow. Those of the other kinds are written by the command, and held to the same answers.
CELLS = [(kind, one) for kind in KINDS for one in QUESTIONS if one != "report" or kind in ("plain", "AR", "selected")]


def test_every_public_method_is_asked():
    assert {name for name in dir(bh.Fit) if not name.startswith("_")} <= {*QUESTIONS, *DESCRIPTIONS}


@pytest.mark.parametrize(("kind", "question"), CELLS)
def test_a_question(kind, question):
    with refusal(kind, question):
        found = answer(fitted(kind), question)
    if entry(REFUSED, kind, question):
        return
    if kind not in TWINS:
        agree(found, np.ravel(textbook.expected(kind)[question]))
    elif not entry(DIFFERENT, kind, question):
        agree(found, answer(twin(kind), question))
    else:
        agree(found, np.ravel(textbook.unlike_its_twin(kind)[question]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_describes_itself(kind):
    fit, added = fitted(kind), KINDS[kind][0]
    assert fit.formula == formula_of(kind)
    assert fit.terms == ("x", "z", "I(z^2)", "g", *(added[2:].split(" + ") if added[:1] == "+" else ()))
    assert fit.dropped == {"panel": {"missing lag(v,1)": 12}, "excluded": {"excluded": 2}}.get(kind, {})
    assert len(fit.aliased) == (kind in ("aliased", "unidentified"))
    assert all(any(name in note for note in fit.notes) for name in fit.aliased)
    assert any("selected" in note for note in fit.notes) == (kind == "selected")
    assert (ask(fit, "errors") is not None) == (kind == "AR")
    with refusal(kind, "absorbed"):
        effects = ask(fit, "absorbed")["effect"]
        dummies = [value for name, value in twin(kind).coef.items() if name.startswith("unit[")]
        agree(effects[1:] - effects[0], dummies)


def test_the_errors_coefficient_maximises_the_likelihood():
    def deviance(phi):
        book = textbook.Textbook("AR", phi=phi)
        return N * np.log(book.sse) + np.linalg.slogdet(book.errors)[1]

    (phi,) = fitted("AR").errors.phi
    assert deviance(phi) < min(deviance(phi - 1e-5), deviance(phi + 1e-5))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "loaded"])
def test_loaded_it_answers_the_same_or_says_that_it_needs_rows(kind):
    fit, loaded = fitted(kind), reloaded(fitted(kind))
    for question in QUESTIONS.keys() - {"plot", "report"}:
        if reasons := {entry(REFUSED, one, question) for one in (kind, "loaded")} - {None}:
            with pytest.raises(bh.BetahatError, match="|".join(reasons)):
                answer(loaded, question)
        else:
            np.testing.assert_allclose(answer(loaded, question), answer(fit, question), rtol=1e-6, err_msg=question)


def test_side_by_side_says_what_kind_each_fit_is():
    table = bh.side_by_side({kind: fitted(kind) for kind in ("plain", "absorbed", "two-way", "CR2", "AR")}, stars=True)
    rows = {row.pop("term"): list(row.values()) for row in table.rows()}
    assert rows["unit effects"] == ["", "yes", "", "", ""]
    assert rows["Standard errors"] == ["classical", "classical", "clustered", "CR2", "AR(1)"]
    assert rows["Clusters"] == ["", "", "12 (unit); 10 (t)", "12 (unit)", ""]
    for name, p in fitted("CR2").p_values.items():
        assert rows[name][3].count("*") == sum(p < limit for limit in (0.05, 0.01, 0.001))

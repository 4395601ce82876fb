import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from betahat.sklearn import Regressor, ShrinkageRegressor, SubsetSelector

rng = np.random.default_rng(0)
X = rng.normal(size=(5000, 6))
Y = 2 + X[:, 1] - X[:, 4] + rng.normal(size=5000)


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([Regressor(), ShrinkageRegressor(), ShrinkageRegressor("ridge", 0.01), SubsetSelector()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_same_as_linear_regression(intercept):
    weights = np.arange(5000) % 4
    ours, theirs = (kind(fit_intercept=intercept).fit(X, Y, weights) for kind in (Regressor, LinearRegression))
    assert [ours.intercept_, *ours.coef_] == pytest.approx([theirs.intercept_, *theirs.coef_])
    assert len(pickle.dumps(ours)) < X.nbytes / 10


def test_the_lasso_is_that_of_scikit_learn_on_standardised_features():
    ours = ShrinkageRegressor(cv=KFold(4)).fit(X * np.arange(1, 7), Y)
    theirs = LassoCV(alphas=[ours.penalty_], tol=1e-12).fit(X / X.std(axis=0), Y)
    assert ours.predict(X * np.arange(1, 7)) == pytest.approx(theirs.predict(X / X.std(axis=0)))
    assert len(pickle.dumps(ours)) < X.nbytes / 5
    with pytest.raises(ValueError, match="each row out once"):
        ShrinkageRegressor(cv=TimeSeriesSplit()).fit(X, Y)


def test_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), SubsetSelector(criterion="bic"), Regressor())
    assert pipeline.fit(X, Y)[1].get_support(indices=True).tolist() == [1, 4]
    assert cross_val_score(pipeline, X, Y).mean() == pytest.approx(2 / 3, abs=0.03)


@pytest.mark.parametrize("names", [["y", "y_", "weight", "Y", "Intercept", "f"], ["a", "a b", "A", "a^2", "x`:z", "."]])
def test_a_feature_may_have_any_name(names):
    frame, weights = pd.DataFrame(X, columns=names), 1 + np.arange(5000) % 3
    ours, theirs = (kind().fit(frame, Y, weights) for kind in (Regressor, LinearRegression))
    assert ours.coef_ == pytest.approx(theirs.coef_)
    assert SubsetSelector(criterion="bic").fit(frame, Y).get_feature_names_out().tolist() == [names[1], names[4]]

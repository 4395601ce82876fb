from importlib.resources import files

import pytest

from betahat.api.examples import example
from betahat.errors import BetahatError
from betahat.sources.base import collect
from betahat.sources.examples import EXAMPLES, example_source


def test_houses_has_the_published_figures():
    houses = example("houses")
    assert houses.height == 2930
    assert (houses["price"].min(), houses["price"].median(), houses["price"].max()) == (12_789, 160_000, 755_000)
    assert houses["neighborhood"].n_unique() == 28
    assert houses.null_count().sum_horizontal().item() == 0
    assert houses["area"].min() > 0
    assert houses["age"].min() == 0


def test_the_commonest_type_of_house_sorts_first_and_so_is_the_baseline():
    types = example("houses")["type"]
    assert types.min() == types.mode().item() == "detached"


def test_penguins_keeps_its_missing_values():
    penguins = example("penguins")
    assert penguins.height == 344
    assert (penguins["body_mass_g"].null_count(), penguins["sex"].null_count()) == (2, 11)


def test_sunspots_has_every_year():
    sunspots = example("sunspots")
    assert sunspots.columns == ["year", "sunspots"]
    assert sunspots["year"].to_list() == list(range(1700, 2009))
    assert sunspots["sunspots"][-1] == 2.9


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_is_a_source_with_its_credit_and_described_columns(name):
    source = example_source(name)
    assert source.label == f"example:{name}"
    assert collect(source, source.names).size == example(name).height
    assert f"{name}.csv" in files("betahat").joinpath("data", "NOTICE").read_text("utf-8")
    assert [column for column in source.names if column not in example.__doc__] == []


@pytest.mark.parametrize(
    ("name", "hint"), [("house", "Did you mean 'houses'"), ("../data/houses", "houses"), (None, "sunspots")]
)
def test_an_unknown_name_is_refused(name, hint):
    with pytest.raises(BetahatError, match=hint):
        example(name)

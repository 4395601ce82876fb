"""Data to try things on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from betahat.sources.examples import example_frame

if TYPE_CHECKING:
    import polars as pl


def example(name: str) -> pl.DataFrame:
    """A shipped data set, as a polars DataFrame. On the command line it is `example:NAME`.

    "houses" has the 2,930 sales in Ames, Iowa, from 2006 to 2010 (De Cock, 2011):

    - price: in dollars
    - age: years from building to sale
    - area, lot, basement: living area above ground, and the lot's and basement's areas, in square feet
    - type: detached, duplex, townhouse, townhouse end (of a row) or two-family (a converted house)
    - neighborhood: one of 28
    - bedrooms, bathrooms: those above ground; a bathroom without a bath or shower counts a half
    - garage: how many cars it holds
    - condition: the assessor's rating, from 1 (very poor) to 9 (excellent)
    - central_air: yes or no
    - latitude, longitude: in degrees

    "penguins" has 344 birds of the Palmer Archipelago (Gorman, Williams and Fraser, 2014), with some values
    missing: species, island, bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g and sex.

    "sunspots" has the yearly sunspot number from 1700 to 2008 (National Geophysical Data Center): year, sunspots.

    The file `data/NOTICE` in the package gives the full credits and licences.

    >>> houses = example("houses")
    >>> houses.height, houses.columns[:4]
    (2930, ['price', 'age', 'area', 'type'])
    """
    return example_frame(name)

"""Effects in plain terms: slopes, means, comparisons and turning points, and the claims that `effects()` makes.

Every answer is a linear combination of the coefficients, or a function of a few. A `grid.ReferenceGrid` knows the
model's *inputs*, which are the columns that its terms read. A *point* gives values to some of them. `averaging` makes
the design row of each point, averaged over the other inputs, and `quantities` turns such rows into estimates.

The tables are made by `slopes`, `means`, `comparisons`, `groups`, `vertex`, `surface`, `calibration` and
`standardized`. The sentences start in `findings`: `predictors` chooses what to claim of each input, and `coefficients`
of each coefficient.
"""

"""Many regressions at once: by group, on moving windows, and of several responses.

`fitting` leads the way: `request`, `survey` and `arranging` find each fit's rows; `sums`, `rolling` and `responses`
take their cross-products; `stacks` and `robust` solve them all together; and `recording` fills in the `results`.

A *stack* is some fits with the same design. Its arrays have the fits along their last axis, so that each step of the
algebra is one NumPy call for all of them.
"""

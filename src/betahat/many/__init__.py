"""Many regressions at once: by group, on moving windows, and of several responses.

Arrays here have the fits along their last axis, so that each step of the algebra is one NumPy call for all of them.
"""

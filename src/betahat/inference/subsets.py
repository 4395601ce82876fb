"""The former home of extra sums of squares."""

from betahat.estimation.subsets import Extra, complement, estimable_part, extra_sum_of_squares
from betahat.inference.f_tests import f_notes, f_ratio

__all__ = ["Extra", "complement", "estimable_part", "extra_sum_of_squares", "f_notes", "f_ratio"]

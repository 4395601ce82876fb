"""The contour of a joint posterior that passes through zero."""

from __future__ import annotations

import numpy as np

from betahat.arrays import Floats
from betahat.posterior.region import Region


def through_zero(region: Region) -> tuple[Floats, float]:
    """Its points, and how many times wider it is than the region. All contours are one ellipse, scaled."""
    axes = region.boundary_points(5)[:2] - region.centre  # a quarter of a turn apart
    width = float(np.linalg.norm(np.linalg.lstsq(axes.T, region.centre, rcond=0)[0]))
    return region.centre + width * (region.boundary_points(721) - region.centre), width

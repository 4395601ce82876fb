"""The former home of the covariances."""

from betahat.estimation.covariance import parse_covariance, with_covariance
from betahat.estimation.covariance.hac import default_lag

__all__ = ["default_lag", "parse_covariance", "with_covariance"]

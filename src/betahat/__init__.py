"""Multiple linear regression, whole."""

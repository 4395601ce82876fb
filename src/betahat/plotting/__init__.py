"""What pictures show, as numbers: samples of rows, smooths, quantiles and partial residuals."""

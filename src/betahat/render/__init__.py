"""Text, HTML and figures. Nothing here computes a statistic."""

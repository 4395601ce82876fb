"""Map the rows to summaries, merge them, and solve: a frozen estimate."""

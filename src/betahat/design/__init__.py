"""Terms, levels and the state of transforms to a design; a batch of rows to blocks of that design."""

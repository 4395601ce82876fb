"""From rows to their cross-products, and from those to an `Estimate`. Nothing above estimation/ imports this."""

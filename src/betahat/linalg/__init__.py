"""Cross-products, their factorisation, rank and extended precision. Arrays only."""

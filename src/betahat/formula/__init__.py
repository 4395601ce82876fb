"""Formula text to immutable terms and expressions. Nothing here is ever evaluated as Python."""

"""A result as printed text, as tables for a paper and as a plot."""

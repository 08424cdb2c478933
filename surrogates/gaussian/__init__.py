"""A Gaussian process from a run's parameters and a summary of its prefix to the rest of it.

The kernel is Matern 5/2 plus linear, with a length scale for every input. They differ by curve
and change smoothly with the prefix's length: early on the parameters matter, later the rows.
"""

"""A two-stage video model that continues a run's images, given its parameters and geometry.

After arXiv 2601.22086, written from its description. Images have the axes ..., y, x, channel.
"""

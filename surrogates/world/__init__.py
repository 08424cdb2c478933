"""A two-stage video model that continues a run's images, given its parameters and geometry.

After arXiv 2601.22086, written from its description. Stage 1, the generator, makes coarse frames
from noise; each draw of noise gives one member of an ensemble. Stage 2, the refiner, brings them
to the run's own grid. Images have the axes ..., y, x, channel.

`model` is the trained model, and `fitting` trains it.
"""

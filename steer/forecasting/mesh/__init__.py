"""Fields on a solver's own mesh: a blend forecasts some of their cells, or a world model images."""

from steer.forecasting.mesh.cells import CellSampling
from steer.forecasting.mesh.images import ImageSampling
from steer.forecasting.mesh.sampling import Sampling
from steer.forecasting.model_store import Arrays


def restored(arrays: Arrays) -> Sampling:
    """A model's sampling, from the arrays that it stored."""
    return (ImageSampling if "pixels" in arrays else CellSampling).restore(arrays)

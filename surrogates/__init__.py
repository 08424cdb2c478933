"""Arrays in, arrays out: the models that forecast the rest of a run."""

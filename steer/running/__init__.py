"""A live run: the solver's processes, and the runner that records and decides."""

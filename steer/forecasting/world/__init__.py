"""The world model as a study's surrogate: one split of the runs, and the usual stop rule."""

"""`steer watch`: following a solver that steer did not launch."""

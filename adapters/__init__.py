"""What steer knows about solvers: how to read their output and how to ask them to stop."""

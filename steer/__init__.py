"""Stop a simulation once the rest of it can be forecast."""

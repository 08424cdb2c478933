"""The limit of a result as the grid's step goes to zero, and how far to trust it."""

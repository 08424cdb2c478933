"""The solver's processes: starting them, watching them and leaving none behind."""

"""Forecasts of fields on a mesh of any size, from a sample of its cells."""

"""Runs into a study and out of it: import, export, pandas and xarray."""

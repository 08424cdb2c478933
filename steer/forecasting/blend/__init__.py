"""The forecaster that tries several surrogates, and uses the likeliest to be right."""

"""The forecaster for images: a video model, whose ensemble gives its expected error."""

"""Forecasts by the prior that ships with steer. They need no training, no server and no torch."""

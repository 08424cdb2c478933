"""Makes the prior that ships with steer, from generated runs alone: `make prior`."""

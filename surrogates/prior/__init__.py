"""The prior: a network, trained once on generated dynamics, that needs no training on a study.

`curves` puts rows on even nodes. `extrapolation` and `analogues` make simple forecasts from them,
the candidates, and `features` describes the run and how those have fared. The `network` blends the
candidates, and says how far off the blend may be. Nothing here imports torch.
"""

"""A learned model of a world, and the real episodes that it learns from: see docs/model.md.

The files follow the data. `log.py` holds episodes, which `collect.py` plays or `files.py` reads.
`latent.py` turns their observations into vectors, and `scales.py` measures those. `fit.py` fits the
network of `dynamics.py` to them, and `world.py` makes a `Task` of it.
"""

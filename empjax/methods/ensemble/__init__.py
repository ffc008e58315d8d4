"""The papers' algorithm: one posterior and one critic for each parameter. Start at algorithm.py."""

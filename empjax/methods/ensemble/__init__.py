"""The default method: one posterior and one critic for each parameter. Start at algorithm.py."""

from .algorithm import Ensemble

__all__ = ["Ensemble"]

"""Soft actor-critic (Haarnoja et al. 2018), for the baselines and for reaching goals."""

from .learner import Sac, SacLearner, Transitions, buffer_episodes

__all__ = ["Sac", "SacLearner", "Transitions", "buffer_episodes"]

"""The agent and its networks."""

from .agent import Agent, Context
from .spec import Spec

__all__ = ["Agent", "Context", "Spec"]

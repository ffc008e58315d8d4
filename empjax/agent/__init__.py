"""The agent, its architecture, and its episodes."""

from .agent import Agent, Context, Skillset
from .spec import Spec

__all__ = ["Agent", "Context", "Skillset", "Spec"]

"""Measuring a user's world once, under random actions. docs/custom.md says what is decided."""

from .logged import from_episodes
from .measure import Statistics, declared, for_score, measure, report, tell
from .pairs import Player
from .steps import for_aiming

__all__ = [
    "Player",
    "for_aiming",
    "Statistics",
    "declared",
    "for_score",
    "measure",
    "report",
    "from_episodes",
    "tell",
]

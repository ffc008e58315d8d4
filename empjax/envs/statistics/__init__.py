"""Measuring a user's world once, under random actions. docs/custom.md says what is decided."""

from .measure import Statistics, declared, for_score, measure, report

__all__ = ["Statistics", "declared", "for_score", "measure", "report"]

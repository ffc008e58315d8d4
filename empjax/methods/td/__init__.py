"""`td`: the papers' objective by a learned value, from plain episodes. Start at method.py."""

from .method import Td

__all__ = ["Td"]

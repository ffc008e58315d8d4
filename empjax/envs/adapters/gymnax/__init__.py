"""gymnax environments and their wrappers, with six values from `step` or the older five.

Importing this starts JAX's backend, as importing gymnax does.
"""

from .resets import is_environment
from .simulator import GymnaxSimulator, abilities_of

__all__ = ["GymnaxSimulator", "abilities_of", "is_environment"]

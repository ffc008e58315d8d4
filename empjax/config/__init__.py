"""Configs: the defaults, the variants, and checking what a user asks for."""

from . import families
from .checks import differences, from_saved, override, resolve
from .files import load_config
from .variants import VARIANTS, build

__all__ = [
    "VARIANTS",
    "build",
    "differences",
    "families",
    "from_saved",
    "load_config",
    "override",
    "resolve",
]

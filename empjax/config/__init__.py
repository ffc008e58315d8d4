"""Configs: the defaults, the variants, and checking what a user asks for."""

from . import families
from .checks import checked, differences, from_saved, override, resolve
from .files import load_config
from .settings import SEEDS
from .variants import VARIANTS, build

__all__ = [
    "SEEDS",
    "VARIANTS",
    "build",
    "checked",
    "differences",
    "families",
    "from_saved",
    "load_config",
    "override",
    "resolve",
]

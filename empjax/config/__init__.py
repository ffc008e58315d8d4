"""Configs: the defaults, the variants, and checking what a user asks for."""

from . import families
from .checks import checked, differences, flatten, from_saved, nest, override
from .files import load_config
from .settings import SEEDS
from .variants import VARIANTS, build, check_applied, check_model, with_model

__all__ = [
    "SEEDS",
    "VARIANTS",
    "build",
    "check_applied",
    "check_model",
    "checked",
    "differences",
    "families",
    "flatten",
    "from_saved",
    "load_config",
    "nest",
    "override",
    "with_model",
]

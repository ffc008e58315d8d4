"""An open room."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(variants, {"world.name": "room"}, families.ROOMS)

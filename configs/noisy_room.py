"""An open room, with two entries of noise to ignore."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(variants, {"world.name": "noisy_room"}, families.ROOMS)

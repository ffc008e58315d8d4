"""An open room, as a picture."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(variants, {"world.name": "gray_room"}, families.IMAGES)

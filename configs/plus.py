"""Two halls that cross, as a picture."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {"world.name": "plus", "posterior.components": 2},
        families.IMAGES,
        paper_nets={"agent.context_size": 7},
    )

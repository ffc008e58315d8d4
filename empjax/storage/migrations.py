"""Reading what earlier releases wrote. BUILD.md lists the formats."""

from typing import Any

import jax
import numpy as np

from ..errors import EmpjaxError

# The fields of every learner's containers, in the order in which formats 1 to 3 stored them.
# A field that is renamed keeps its place here.
_FIELD_ORDER = (
    *("params", "state"),
    *("steps", "moments", "mean", "square", "covariances", "bases", "count", "mu", "nu"),
    *("trunk", "groups", "actor", "members", "posterior", "critic"),
    *("parts", "target", "buffer", "items", "blocks"),
    *("seen", "skill", "first", "actions", "observations"),
)


def description(content: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of an agent.json of any format as the present one has it."""
    agent = dict(content.get("agent", {}))
    if content["format"] < 2:  # It gave the shape of one array, and not an observation's parts.
        shape = agent.pop("observation_shape", [])
        agent["observations"] = {"parts": [{"name": "", "shape": shape, "image": len(shape) == 3}]}
    return content | {"agent": agent}


def learner_from_words(template: Any, words: np.ndarray) -> Any:
    """Returns a learner like `template`, from the unnamed block of words of formats 1 to 3."""
    named, structure = jax.tree.flatten_with_path(template)
    sizes = [leaf.size * leaf.dtype.itemsize // words.itemsize for _, leaf in named]
    if sum(sizes) != len(words):
        raise EmpjaxError(
            "The saved optimiser state does not fit this run. If it was trained with another "
            "jax_enable_x64, set that as it was."
        )
    leaves, start = {}, 0
    for index in sorted(range(len(named)), key=lambda index: _place(named[index][0])):
        leaf, end = named[index][1], start + sizes[index]
        leaves[index], start = words[start:end].copy().view(leaf.dtype).reshape(leaf.shape), end
    return jax.tree.unflatten(structure, [leaves[index] for index in range(len(named))])


def _place(path: jax.tree_util.KeyPath) -> list[Any]:
    """Returns a key that sorts the leaves of a learner into their stored order."""

    def rank(key: Any) -> Any:
        if isinstance(key, jax.tree_util.GetAttrKey):
            return _FIELD_ORDER.index(key.name)
        return key.key if isinstance(key, jax.tree_util.DictKey) else key.idx

    return [rank(key) for key in path]

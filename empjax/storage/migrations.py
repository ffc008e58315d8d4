"""Reading what earlier releases wrote. BUILD.md lists the formats."""

from typing import Any

import jax
import numpy as np

from ..errors import EmpjaxError
from ..networks.optimizer import TrainableParts
from ..types import Json, LearnerState

# The fields of every learner's containers, in the order in which formats 1 to 3 stored them.
# A field that is renamed keeps its place here.
_FIELD_ORDER = (
    *("params", "state"),
    *("steps", "moments", "mean", "square", "covariances", "bases", "count", "mu", "nu"),
    *("trunk", "groups", "actor", "members", "posterior", "critic"),
    *("parts", "target", "buffer", "items", "blocks"),
    *("seen", "skill", "first", "actions", "observations"),
    *("inner_state",),
)


def description(content: Json) -> Json:
    """Returns the content of an agent.json of any format as the present one has it."""
    agent = dict(content.get("agent", {}))
    if content["format"] < 2:  # It gave the shape of one array, and not an observation's parts.
        shape = agent.pop("observation_shape", [])
        agent["observations"] = {"parts": [{"name": "", "shape": shape, "image": len(shape) == 3}]}
    if content["format"] < 4:
        agent.pop("posterior_keypoints", None)  # It was always 6.
        spaces = agent.get("actions", {}), *agent.get("observations", {}).get("parts", ())
        for space in spaces:
            space["integer"] = space.pop("whole", False)
    return content | {"agent": agent}


def learner_from_words(template: LearnerState, words: np.ndarray) -> LearnerState:
    """Returns a learner like `template`, from the unnamed block of words of formats 1 to 3."""
    named, structure = jax.tree.flatten_with_path(template)
    sizes = [leaf.size * leaf.dtype.itemsize // words.itemsize for _, leaf in named]
    if sum(sizes) != len(words):
        raise EmpjaxError(
            "The saved optimiser state does not fit this run. If it was trained with another "
            "jax_enable_x64, set that as it was."
        )
    leaves, start, by_part = {}, 0, _paths_to_parts(template)
    for index in sorted(range(len(named)), key=lambda index: _place(named[index][0], by_part)):
        leaf, end = named[index][1], start + sizes[index]
        leaves[index], start = words[start:end].copy().view(leaf.dtype).reshape(leaf.shape), end
    return jax.tree.unflatten(structure, [leaves[index] for index in range(len(named))])


def _paths_to_parts(template: LearnerState) -> list[jax.tree_util.KeyPath]:
    nodes = jax.tree.leaves_with_path(template, lambda x: isinstance(x, TrainableParts))
    return [path for path, node in nodes if isinstance(node, TrainableParts)]


def _place(path: jax.tree_util.KeyPath, by_part: list[jax.tree_util.KeyPath]) -> list[Any]:
    """Returns a key that sorts the leaves of a learner into their stored order."""

    def rank(key: Any) -> Any:
        if isinstance(key, jax.tree_util.GetAttrKey):
            return _FIELD_ORDER.index(key.name)
        return key.key if isinstance(key, jax.tree_util.DictKey) else key.idx

    for prefix in (prefix for prefix in by_part if path[: len(prefix)] == prefix):
        # Each part had its weights and then its optimiser's state. Now all weights come first.
        field, *rest = path[len(prefix) :]
        part, *rest = rest if field.name == "params" else rest[1:]
        path = (*prefix, part, field, *rest)
    return [rank(key) for key in path]

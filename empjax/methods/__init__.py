"""The ways to train an agent, by name."""

from collections.abc import Callable

from ml_collections import ConfigDict

from ..worlds.task import Task
from .common import Method
from .direct import Direct
from .ensemble.algorithm import Ensemble

METHODS: dict[str, Callable[[ConfigDict, Task], Method]] = {"ensemble": Ensemble, "direct": Direct}

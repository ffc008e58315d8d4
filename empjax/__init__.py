"""Skills and representations by empowerment, with no reward."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from . import methods
    from .agent import Agent
    from .api import empowerment, evaluate, load, plot, skill_env, train, train_seeds
    from .config import load_config
    from .envs.registry import make
    from .errors import EmpjaxError
    from .evaluation.capacity import channel_capacity
    from .evaluation.evaluator import Score
    from .evaluation.exact import exact_empowerment
    from .storage.results import load_results
    from .training.downstream import downstream
    from .training.result import Run

__all__ = [
    "Agent",
    "EmpjaxError",
    "Run",
    "Score",
    "channel_capacity",
    "downstream",
    "empowerment",
    "evaluate",
    "exact_empowerment",
    "load",
    "load_config",
    "load_results",
    "make",
    "methods",
    "plot",
    "skill_env",
    "train",
    "train_seeds",
]
_HOMES = {
    "Agent": "agent",
    "EmpjaxError": "errors",
    "Run": "training.result",
    "Score": "evaluation.evaluator",
    "channel_capacity": "evaluation.capacity",
    "downstream": "training.downstream",
    "exact_empowerment": "evaluation.exact",
    "load_config": "config",
    "load_results": "storage.results",
    "make": "envs.registry",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps `--help` and config errors quick: JAX takes seconds to load.
    if name not in __all__:
        raise AttributeError(f"module 'empjax' has no attribute {name!r}")
    if name == "methods":
        return importlib.import_module(".methods", __name__)
    return getattr(importlib.import_module(f".{_HOMES.get(name, 'api')}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

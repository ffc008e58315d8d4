"""The ways to train an agent, and the pieces from which to write another: see docs/methods.md."""

from ..agent import rollout
from ..devices.parallel import sharded_grad, sharded_map
from ..networks.optimizer import Trainable, TrainableParts
from .base import Method, blank_view, training_view
from .baselines import Baseline, Csf, Diayn, Metra, Reward, Vic
from .direct import Direct
from .ensemble import Ensemble
from .settings import Schedule
from .td import Td

__all__ = [
    "Baseline",
    "Csf",
    "Diayn",
    "Direct",
    "Ensemble",
    "Method",
    "Metra",
    "Reward",
    "Schedule",
    "Td",
    "Trainable",
    "TrainableParts",
    "Vic",
    "blank_view",
    "rollout",
    "sharded_grad",
    "sharded_map",
    "training_view",
]

#: The built-in methods, by the name that `config.method` gives.
METHODS: dict[str, type[Method]] = {
    "ensemble": Ensemble,
    "direct": Direct,
    "td": Td,
    "vic": Vic,
    "diayn": Diayn,
    "csf": Csf,
    "metra": Metra,
}

"""The baselines, which learn in action space. Each is a reward, and `baseline.py` is the rest."""

from .baseline import Baseline
from .csf import Csf
from .diayn import Diayn
from .metra import Metra
from .reward import Reward
from .vic import Vic

__all__ = ["Baseline", "Csf", "Diayn", "Metra", "Reward", "Vic"]

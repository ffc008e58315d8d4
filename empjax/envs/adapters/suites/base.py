"""What the suites' simulators share."""

import dataclasses

from ....types import Environment, EnvParams
from ...task import Abilities
from ..gymnax import abilities_of
from ..traced import TracedSimulator


class SuiteSimulator(TracedSimulator):
    """A suite's environment. A user's subclass of one may add the members of docs/custom.md."""

    def __init__(self, name: str, env: Environment, params: EnvParams):
        self.name, self._env = name, env
        own = {key: x for key, x in vars(abilities_of(env)).items() if x}
        self.abilities = dataclasses.replace(self.offers(params), **own)
        self._code = type(env), self.abilities.ceiling, self.trace(params)

    def offers(self, params: EnvParams) -> Abilities:
        """Returns the abilities that every environment of the suite has."""
        return Abilities()

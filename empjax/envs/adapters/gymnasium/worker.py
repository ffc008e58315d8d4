"""A process that steps copies of an environment. It does not import JAX.

It reads pickled requests from its standard input, and ends when that closes.
"""

import os
import pickle
import sys
import traceback
import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

# Observations, rewards, terminations, truncations and positions, each stacked.
Answer = tuple[Any, ...]


class Copies:
    """As many environments as the largest batch so far has needed."""

    def __init__(self, factory: bytes):
        self.make = pickle.loads(factory)
        self.envs: list[gymnasium.Env] = []
        self.latest: list[tuple[Any, float, bool, bool, tuple[float, float]]] = []

    def reset(self, seeds: np.ndarray) -> Answer:
        self.envs += [self.make() for _ in range(len(seeds) - len(self.envs))]
        started = (
            env.reset(seed=seed) for env, seed in zip(self.envs, seeds.tolist(), strict=False)
        )
        self.latest = [(seen, 0.0, False, False, position(info)) for seen, info in started]
        return self._stacked()

    def step(self, actions: np.ndarray) -> Answer:
        """An environment that has ended is not stepped, so its last observation is the real one."""
        for index, (env, action) in enumerate(zip(self.envs, actions, strict=False)):
            if not any(self.latest[index][2:4]):
                seen, reward, terminated, truncated, info = env.step(action)
                ends = bool(terminated), bool(truncated)
                self.latest[index] = seen, np.asarray(reward).item(), *ends, position(info)
        return self._stacked()

    def render(self, indices: np.ndarray) -> Answer:
        with warnings.catch_warnings(action="ignore"):  # With no screen, the error says it all.
            return (np.array([self.envs[index].render() for index in indices]),)

    def _stacked(self) -> Answer:
        observations, *rest = zip(*self.latest, strict=True)
        space = self.envs[0].observation_space
        stacked = concatenate(space, observations, create_empty_array(space, len(observations)))
        return stacked, *map(np.array, rest)


def position(info: dict[str, Any]) -> tuple[float, float]:
    """Returns the position in a step's info, under the names that Gymnasium's MuJoCo worlds use."""
    return info.get("x_position", 0.0), info.get("y_position", 0.0)


def serve() -> None:
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever the environment prints must stay out of the answers.
    copies = None
    while requests.peek(1):
        name, argument = pickle.load(requests)
        answer: Answer | str | None = None
        try:
            if name == "start":
                sys.path[:], copies = argument[0], None
                copies = Copies(argument[1])
            else:
                answer = getattr(copies, name)(argument)
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            answer = f"{type(error).__name__}: {error}, at {last.filename}, line {last.lineno}"
        pickle.dump(answer, answers)
        answers.flush()
    for env in copies.envs if copies else ():
        env.close()


if __name__ == "__main__":
    serve()

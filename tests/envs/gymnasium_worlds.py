"""Gymnasium environments, written as users write them. Importing this does not load JAX."""

import os

import gymnasium
import numpy as np
from gymnasium import spaces


class Field(gymnasium.Env):
    """A point that actions move. It ends past `edge`, and fails once a file `trigger` exists."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}

    def __init__(self, speed=1.0, edge=1e9, still=False, trigger="", crash=False, render_mode=None):
        self.speed, self.edge, self.trigger, self.crash = speed * (not still), edge, trigger, crash
        self.action_space = spaces.Box(-1, 1, (2,))
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(2)
        return self.show()

    def step(self, action):
        if os.path.exists(self.trigger):
            os._exit(3) if self.crash else 1 / 0
        print(end="")
        self.place += self.speed * action + 0.03 * self.np_random.normal(size=2)
        observation, info = self.show()
        return observation, 0.0, np.abs(self.place).max() > self.edge, False, info

    def show(self):
        """The first entry is a wheel that spins, and gets nowhere."""
        observation = np.float32([np.sin(3 * self.place.sum()), *self.place])
        return observation, {"x_position": self.place[0], "y_position": self.place[1]}

    def render(self):
        return np.full((8, 8, 3), 128 + 10 * self.place[0])


class PaidField(Field):
    """Pays the first entry of each action."""

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float(action[0]), *rest


class Ladder(gymnasium.Env):
    """Actions −1, 0 and 1, and an observation with named parts."""

    action_space = spaces.Discrete(3, start=-1)
    observation_space = spaces.Dict(
        {"rung": spaces.Discrete(21), "height": spaces.Box(-9, 9, (1,))}
    )

    def reset(self, seed=None, options=None):
        self.rung = 10
        return self.step(0)[0], {}

    def step(self, action):
        print("A world may print.")
        self.rung = int(np.clip(self.rung + action, 0, 20))
        return {"rung": self.rung, "height": np.float32([self.rung / 10])}, 0.0, False, False, {}

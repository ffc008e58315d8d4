"""Three of the papers' worlds as plain Gymnasium environments, whose state cannot be copied.

docs/gymnasium.md has the commands and the results. docs/worlds.md has the rules.
"""

import gymnasium
import numpy as np

NOISE = 0.03


def clip(value, low, high):
    return min(max(value, low), high)


class World(gymnasium.Env):
    """A subclass writes `start`, `advance` and `observe`."""

    def __init__(self, curriculum=False):
        self.curriculum = curriculum
        self.action_space = gymnasium.spaces.Box(-1, 1, (self.actions,))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.entries,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.x, self.y = 0, 0.0, 0.0
        self.start(self.np_random)
        return np.array(self.observe(), np.float32), {}

    def step(self, action):
        self.time += 1
        self.advance(*(clip(x, -1, 1) for x in action.tolist()))
        return np.array(self.observe(), np.float32), 0.0, False, False, {}

    def move_to(self, x, y):
        self.x, self.y = self.np_random.normal(x, NOISE), self.np_random.normal(y, NOISE)


class Room(World):
    actions, entries = 2, 2

    def start(self, random):
        self.x, self.y = random.uniform(-5, 5, 2).tolist()

    def advance(self, dx, dy):
        self.move_to(clip(self.x + dx, -5, 5), clip(self.y + dy, -5, 5))

    def observe(self):
        return self.x, self.y


class Password(World):
    actions, entries = 3, 5

    def __init__(self, curriculum=False, bits=4):
        super().__init__(curriculum)
        self.count = bits

    def start(self, random):
        self.bits = [x / 4 / abs(x) + 0.75 * x for x in random.uniform(-1, 1, self.count).tolist()]
        self.helped, self.right = random.integers(self.count) if self.curriculum else 0, True

    def advance(self, dx, dy, entry):
        n = self.count
        if n + self.helped < self.time <= 2 * n:
            self.right &= entry * self.bits[self.time - n - 1] > 0
        elif self.time > 2 * n and self.right:
            self.move_to(self.x + dx, self.y + dy)

    def observe(self):
        n = self.count
        bit = self.bits[self.time - 1] if 1 <= self.time <= n else 0
        hint = self.bits[self.time - n] if n < self.time <= n + self.helped else 0
        return self.x, self.y, bit, (self.time >= 2 * n) * (2 * self.right - 1), hint


class TMaze(World):
    actions, entries = 2, 4

    def __init__(self, curriculum=False, wait=15):
        super().__init__(curriculum)
        self.history = 1 + wait

    def start(self, random):
        self.side, self.stuck, self.inside = 1 if random.random() < 0.5 else -1, False, False
        self.shown = random.integers(1, self.history + 1) if self.curriculum else 1

    def advance(self, dx, dy):
        if self.time <= self.history or self.stuck:
            return
        x, y = clip(self.x + dx, 0, 7.5), self.y + dy
        if not self.inside and x >= 3.5 and abs(y) > 0.5:
            self.stuck, self.inside = y * self.side < 0, y * self.side > 0
        if self.stuck:
            self.move_to(self.x, self.y)
        elif self.inside:
            self.move_to(max(x, 3.5), self.side * clip(y * self.side, -0.1, 5))
        else:
            self.move_to(x, clip(y, -0.1, 0.1))

    def observe(self):
        part = 2 if self.inside else self.x >= 3.5
        return self.x, self.y, self.side * (1 <= self.time <= self.shown), part

"""Logged episodes of `room`, made without the library."""

import numpy as np


def room_log(episodes=40, steps=7, right_wall=5.0, seed=0):
    """Held random actions, by a logger that turns back before it would pass `right_wall`."""
    random = np.random.default_rng(seed)
    place, action = random.uniform(-5, (right_wall, 5), (episodes, 2)), np.zeros((episodes, 2))
    rows = []
    for time in range(steps + 1):
        changes = random.random((episodes, 1)) < (0.4 if time else 1)
        action = np.where(changes, random.normal(size=(episodes, 2)).clip(-1, 1), action)
        if right_wall < 5:
            action[:, 0] *= np.where(place[:, 0] + action[:, 0] > right_wall, -1, 1)
        rows.append((place, action, np.full(episodes, time == steps)))
        place = (place + action).clip(-5, 5) + 0.03 * random.normal(size=place.shape)
    arrays = (np.stack(x, 1).reshape(-1, *x[0].shape[1:]) for x in zip(*rows, strict=True))
    names = "observations", "actions", "terminals"
    return {name: x.astype(np.float32) for name, x in zip(names, arrays, strict=True)}

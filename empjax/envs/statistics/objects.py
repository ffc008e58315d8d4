"""Whether a world's images show a few small objects that their colours tell apart."""

import math

import numpy as np

from ..observations import Observations
from .pairs import Player

PAIRS, MOST_STEPS, MOST_FRAMES, BANDS = 32, 8, 256, 8
# An object's band is in this share of the frames, and covers at most `LARGEST` of a frame. Its
# centre varies by over `STILL`, and its pixels lie within `COMPACT` of that centre. These two are
# standard deviations, as shares of the image's side.
PRESENT, LARGEST, STILL, COMPACT = 0.5, 0.12, 0.04, 0.12


def random_frames(player: Player) -> np.ndarray:
    """Returns flat observations from a few episodes in which a random action is held."""
    steps = min(player.tasks[0].skill_steps, MOST_STEPS)
    values = player.play(np.repeat(player.deal(PAIRS, 2, 1), steps, 2), same_start=False).values
    return values[:, :, player.history_steps :].reshape(-1, values.shape[-1])


def told_apart_by_colour(observations: Observations, frames: np.ndarray) -> bool:
    """Returns whether keypoints of colour can read each image in the flat observations `frames`.

    They can if some narrow band of a channel's values moves about, and each such band is one
    compact object. Two shapes of one colour fail that, and so does a view that moves as a whole.
    """
    frames = np.random.default_rng(0).permutation(frames)[:MOST_FRAMES]
    ends = np.cumsum([math.prod(part.layout) for part in observations.parts])
    parts = zip(observations.parts, np.split(frames, ends[:-1], 1), strict=True)
    return all(_shows_objects(x.reshape(-1, *part.layout)) for part, x in parts if part.image)


def _shows_objects(images: np.ndarray) -> bool:
    places = np.indices(images.shape[1:3]).reshape(2, -1).T / images.shape[1:3]
    compact = []
    for channel in images.reshape(len(images), len(places), -1).transpose(2, 0, 1):
        bands = np.digitize(channel, np.linspace(channel.min(), channel.max(), BANDS + 1)[1:-1])
        for band in np.unique(bands):
            masks = (bands == band)[(bands == band).any(1)]
            if len(masks) < PRESENT * len(images) or masks.mean() > LARGEST:
                continue
            weights = masks / masks.sum(1, keepdims=True)
            centres = weights @ places
            if centres.std(0).max() > STILL:
                variances = (weights @ places**2 - centres**2).max(1)
                compact.append(np.median(variances) < COMPACT**2)
    return bool(compact) and all(compact)

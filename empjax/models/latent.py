"""Observations as the model holds them: one vector, in which an embedding stands for each image.

The model never predicts pixels. The agent's image embedders are learned first, from what actions
change, and are then fixed. Inside the model the agent has none, and observes their output.
"""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent
from ..devices import parallel
from ..envs.observations import Observations, by_name
from ..networks.layers import TanhMlp
from ..networks.optimizer import Trainable
from ..types import Key, Observation, Params, PyTree
from .log import Log

STEPS, BATCH, RATE, MOST_BYTES = 1000, 32, 0.01, 2**27
BLUR = 0.005  # On an embedding, so that a faint trace of the agent in it does not do.
CHANGE_GAIN, BLOCK, LEAST_VARIANCE = 5.0, 512, 1e-6

#: For each image, orthogonal axes of its embedding, as columns. Those that never vary are 0.
Axes = dict[str, np.ndarray]


def inside(agent: Agent) -> Agent:
    """Returns the agent that acts in the model. It is `agent` itself if there are no images."""
    spec = agent.spec
    if not spec.observations.images:
        return agent
    places, pixels = spec.embedded_entries(), spec.observations.pixels()
    statistics = dict(agent.statistics)
    for name in (name for name in statistics if not name.startswith("motion_")):
        x = np.asarray(statistics[name])
        x = x if name.endswith(("_entries", "_weights")) else np.broadcast_to(x, pixels.shape)
        statistics[name] = x = x[places]
        if not name.endswith(("outcome", "left_out")):  # An embedding is normalised already.
            x[pixels[places]] = name.endswith("scale")
    params = agent.params and agent.params | {"encoder": {"core": agent.params["encoder"]["core"]}}
    return Agent(spec.embedded(), params, statistics)


def outside(trained: Agent, before: Agent) -> Agent:
    """Returns `before`, with what `inside(before)` has learned since."""
    if not before.spec.observations.images:
        return trained
    encoder = before.params["encoder"] | trained.params["encoder"]
    return before.with_params(**trained.params | {"encoder": encoder})


def observation_of(vector: jax.Array, observations: Observations, axes: Axes) -> Observation:
    """Returns what the agent inside the model observes. `observations` are its own."""
    parts = observations.parts
    pieces = jnp.split(vector, np.cumsum([math.prod(part.shape) for part in parts])[:-1])
    named = {}
    for part, x in zip(parts, pieces, strict=True):
        if part.name in axes:
            x = jnp.dot(axes[part.name], jnp.append(x, 1))
        named[part.name] = (jnp.round(x) if part.integer else x).reshape(part.shape)
    return named.get("", named)


def embedded(agent: Agent, log: Log) -> Log:
    """Returns `log` with each image replaced by the agent's embedding of it."""
    if not agent.spec.observations.images:
        return log
    count = len(log.last)
    blocks = np.resize(np.arange(count), (-(-count // BLOCK), BLOCK))
    found = [jax.device_get(_programs()[0](agent, log.at(rows))) for rows in blocks]
    images = {
        part.name: np.concatenate([x[part.name] for x in found])[:count]
        for part in agent.spec.observations.images
    }
    return log._replace(observations=log.observations | images)


def principal_axes(values: np.ndarray) -> np.ndarray:
    """Returns the principal axes of an embedding, and its mean as a last column.

    The model gives each entry its own noise. Were two entries to follow one object, their average
    would place it more precisely than a real image does. Along these axes they are one entry.
    """
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values.T)))
    axes *= variances > LEAST_VARIANCE * variances.max()
    return np.column_stack([axes, values.mean(0)]).astype(np.float32)


def vectors_of(log: Log, observations: Observations, axes: Axes) -> np.ndarray:
    """Returns the rows of an embedded log as vectors. `observation_of` is the inverse."""
    columns = []
    for part in observations.parts:
        x = log.observations[part.name].reshape(len(log.last), -1).astype(np.float32, copy=False)
        if part.name in axes:
            x = (x - axes[part.name][:, -1]) @ axes[part.name][:, :-1]
        columns.append(x)
    return columns[0] if len(columns) == 1 else np.hstack(columns)


def with_fitted_embedders(key: Key, agent: Agent, log: Log) -> Agent:
    """Teaches the embedders what actions change, by naming the action between two images."""
    size = 2 * sum(x[0].nbytes for x in log.observations.values())
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~log.last))[: MOST_BYTES // size]
    steps = log.at(rows), log.actions[rows], log.at(rows + 1)
    with parallel.one_blas_thread():
        return agent.with_params(encoder=jax.device_get(_programs()[1](key, agent, steps)))


def _embed(agent: Agent, observation: Observation) -> dict[str, jax.Array]:
    flat = agent.embed(agent.normalise(observation))
    return by_name(agent.spec.embedded().observations.unflatten(flat))


def _fit_embedders(key: Key, agent: Agent, steps: PyTree) -> Params:
    spec, keys = agent.spec, jax.random.split(key, 1 + STEPS)
    head = TanhMlp(spec.actions.size, (32,))
    embedders = {name: x for name, x in agent.params["encoder"].items() if name != "core"}
    shown = spec.observations.pixels()[spec.embedded_entries()]

    def loss(params: Params, key: Key) -> tuple[jax.Array, tuple[()]]:
        row = jax.random.randint(key, (), 0, len(steps[1]))
        before, action, after = jax.tree.map(lambda x: x[row], steps)
        reader = dataclasses.replace(agent, params={"encoder": params["embedders"]})
        seen = jnp.stack([reader.embed(reader.normalise(x))[shown] for x in (before, after)])
        seen += BLUR * jax.random.normal(jax.random.fold_in(key, 1), seen.shape)
        guess = head.apply(params["head"], jnp.append(seen[0], CHANGE_GAIN * (seen[1] - seen[0])))
        return jnp.square(guess - spec.actions.to_features(action)).mean(), ()

    def step(weights: Trainable, inputs: tuple[Key, jax.Array]) -> tuple[Trainable, None]:
        grads, _ = parallel.sharded_grad(loss, weights.params, jax.random.split(inputs[0], BATCH))
        return weights.descend(grads, inputs[1]), None

    first = {"embedders": embedders, "head": head.init(keys[0], jnp.zeros(2 * shown.sum()))}
    rates = RATE * jnp.linspace(1, 0, STEPS)
    weights, _ = jax.lax.scan(step, Trainable.create(first, "soap"), (keys[1:], rates))
    return agent.params["encoder"] | weights.params["embedders"]


@functools.cache
def _programs() -> tuple[parallel.Program, parallel.Program]:
    return parallel.jit_locally(jax.vmap(_embed, (None, 0))), parallel.jit(_fit_embedders)

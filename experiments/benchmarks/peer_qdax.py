"""The benchmark's outside peer: QDax's DIAYN on `room`. It prints one row of JSON.

usage: PYTHON peer_qdax.py SECONDS SEED

PYTHON has qdax 0.5.0 and jax 0.6.2, which empjax cannot share. So this file imports nothing of
ours, and states the room's rule again.
"""

import json
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from qdax.baselines.diayn import DIAYN, DiaynConfig
from qdax.core.neuroevolution.buffers.buffer import QDTransition, ReplayBuffer
from scipy.special import log_softmax

SKILLS, STEPS, NOISE, UPDATES = 676, 7, 0.03, 32
STARTS, TRIES = 16, 32
CONFIG = DiaynConfig(
    batch_size=256,
    episode_length=STEPS,
    learning_rate=3e-3,
    alpha_init=0.1,
    fix_alpha=True,
    discount=0.9,
    tau=0.02,
    critic_hidden_layer_size=(64, 64),
    policy_hidden_layer_size=(64, 64),
    num_skills=SKILLS,
)


def episodes(key: jax.Array, diayn: Any, policy: Any, starts: jax.Array, greedy: bool) -> Any:
    """Runs each skill once. Returns the ends, and the transitions."""

    def see(position: jax.Array) -> jax.Array:
        return jnp.hstack([position / 5, jnp.eye(SKILLS)])

    def step(position: jax.Array, keys: jax.Array) -> Any:
        action = diayn.select_action(see(position), policy, keys[0], greedy)
        after = jnp.clip(position + action, -5, 5) + NOISE * jax.random.normal(
            keys[1], starts.shape
        )
        zeros = jnp.zeros(SKILLS)
        return after, QDTransition(
            see(position), see(after), zeros, zeros, zeros, action, position, after
        )

    return jax.lax.scan(step, starts, jax.random.split(key, (STEPS, 2)))


def train(key: jax.Array, diayn: Any, seconds: float) -> Any:
    def iterate(key: jax.Array, state: Any, buffer: Any) -> Any:
        keys = jax.random.split(key)
        starts = jax.random.uniform(keys[0], (SKILLS, 2), minval=-5, maxval=5)
        buffer = buffer.insert(episodes(keys[1], diayn, state.policy_params, starts, False)[1])
        state = jax.lax.fori_loop(0, UPDATES, lambda _, x: diayn.update(x, buffer)[0], state)
        return state, buffer

    began, program, index = time.perf_counter(), jax.jit(iterate, donate_argnums=(1, 2)), 0
    buffer = ReplayBuffer.init(8 * STEPS * SKILLS, QDTransition.init_dummy(2 + SKILLS, 2, 2))
    state = diayn.init(key, 2, 2, 2)
    while time.perf_counter() - began < seconds:
        index += 1
        state, buffer = jax.block_until_ready(
            program(jax.random.fold_in(key, index), state, buffer)
        )
    return state.policy_params


def score(key: jax.Array, diayn: Any, policy: Any) -> float:
    """Returns I^V, with a Gaussian fitted to each skill's ends from each start, on other ends."""
    run = jax.jit(
        lambda key, start: episodes(key, diayn, policy, jnp.tile(start, (SKILLS, 1)), True)[0]
    )
    nats = []
    for keys in jax.random.split(key, (STARTS, 2 + TRIES)):
        start = jax.random.uniform(keys[0], (2,), minval=-5, maxval=5)
        held_out, *ends = (np.asarray(run(key, start)) for key in keys[1:])
        mean, spread = np.mean(ends, 0), np.std(ends, 0, ddof=1)
        logs = (-(((held_out[:, None] - mean) / spread) ** 2) / 2 - np.log(spread)).sum(2)
        nats.append(np.diag(log_softmax(logs, 1)).mean() + np.log(SKILLS))
    return float(np.mean(nats))


if __name__ == "__main__":
    seconds, keys = float(sys.argv[1]), jax.random.split(jax.random.key(int(sys.argv[2])))
    learner = DIAYN(CONFIG, 2)
    nats = score(keys[1], learner, train(keys[0], learner, seconds))
    print(json.dumps({"nats": nats, "train_seconds": seconds}))

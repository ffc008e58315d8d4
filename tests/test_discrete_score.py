"""The score on channels whose outcomes are discrete, and whose information is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from gymnax.environments import environment
from scipy import integrate, special, stats

from empjax.envs.registry import make_task
from empjax.evaluation import evaluator, reweighting

from .custom.odd_worlds import Point, PointState
from .helpers import Scripted

ROWS, COLUMNS = np.indices((12, 12))
SCATTERED = np.random.default_rng(0).permutation(144).reshape(12, 12) % 12


@struct.dataclass
class Wiring(environment.EnvParams):
    ids: np.ndarray = None  # For each of 12 × 12 squares of the action.
    slip: float = 0.0  # The chance that a random square is read.
    shifts: int = 1  # The columns of `ids` turn by a random number below this,
    shown: float = 0.0  # which the observation shows times this.
    gain: float = 0.0  # The last entry is this times the action's, plus `noise`.
    noise: float = 0.0


class Channel(Point):
    def reset_env(self, key, params):
        shift = jax.random.randint(key, (), 0, params.shifts)
        return jnp.array([0.0, params.shown * shift, 0.0]), PointState(0, shift)

    def step_env(self, key, state, action, params):
        keys, shift = jax.random.split(key, 3), state.inner
        square = jnp.minimum(6 * (action + 1), 11).astype(int)
        slips = jax.random.uniform(keys[0]) < params.slip
        row, column = jnp.where(slips, jax.random.randint(keys[1], (2,), 0, 12), square)
        last = params.gain * action[1] + params.noise * jax.random.normal(keys[2])
        seen = [params.ids[row, (column + shift) % 12] / 12, params.shown * shift, last]
        return jnp.array(seen), PointState(1, shift), 0.0, False, {}


def act(memory, observation, skill):
    return skill


def score(wiring, resolution=1e-3, rounds=16, episodes=None):
    task = make_task(Channel(), wiring, (0, 1))
    agent = Scripted.of(task, act, scale=1)
    blur = {"outcome": np.ones(3), "resolution": np.array([resolution, 0, 0])}
    agent = agent.replace(statistics=agent.statistics | blur)
    return evaluator.evaluate(jax.random.key(0), task, agent, rounds, episodes=episodes)


def through_noise(inputs, noise):
    """Returns the information in one of `inputs` plus Gaussian noise."""
    y = np.linspace(min(inputs) - 8 * noise, max(inputs) + 8 * noise, 2001)
    density = stats.norm.pdf(y[:, None], inputs, noise).mean(1)
    return integrate.trapezoid(special.entr(density), y) - stats.norm(scale=noise).entropy()


def slipping(count, slip):
    return np.log(count) - special.entr(np.eye(count)[0] * (1 - slip) + slip / count).sum()


CHANNELS = {
    "discrete": (Wiring(ids=ROWS // 2 * 6 + COLUMNS // 2), np.log(36)),
    "folded": (Wiring(ids=abs(2 * ROWS - 11) // 2 * 6 + abs(2 * COLUMNS - 11) // 2), np.log(36)),
    "many to one": (Wiring(ids=SCATTERED), np.log(12)),
    "slippery": (Wiring(ids=(ROWS // 2 + COLUMNS // 2) % 3, slip=0.3), slipping(3, 0.3)),
    "by context": (Wiring(ids=SCATTERED, shifts=12, shown=0.1), np.log(12)),
    "beside noise": (Wiring(ids=SCATTERED, noise=1.0), np.log(12)),
    "mixed": (
        Wiring(ids=ROWS % 3, gain=1.0, noise=0.1),
        np.log(3) + through_noise(np.linspace(-1, 1, 2001)[1::2], 0.1),
    ),
    "zero": (Wiring(ids=SCATTERED, slip=1.0), 0),
    # The true state would name the column. The context does not show it, so nothing may.
    "hidden state": (Wiring(ids=COLUMNS, shifts=12), 0),
}


@pytest.mark.parametrize("name", CHANNELS)
def test_a_channel_scores_its_information(name):
    wiring, known = CHANNELS[name]
    found = score(wiring)
    assert known - 0.1 - 2 * found.stderr < found.nats < known + 3 * found.stderr
    assert found.stderr < 0.06


def test_a_coarse_resolution_hides_what_it_should():
    found, known = score(Wiring(ids=ROWS % 2 * 12), resolution=0.5), through_noise([0, 1], 0.5)
    assert known - 0.1 < found.nats < known + 3 * found.stderr


def test_a_fixed_sample_of_plain_episodes_is_tightened_too():
    wiring, known = CHANNELS["folded"]
    found = score(wiring, rounds=4, episodes=2**15)
    assert found.network_nats + 0.5 < known - 0.25 < found.nats < known + 3 * found.stderr


def test_a_continuous_outcome_is_left_to_the_network(monkeypatch):
    monkeypatch.delattr(reweighting, "reweighted")
    rare_flag = (ROWS + COLUMNS == 0).astype(int)
    found = score(Wiring(ids=rare_flag, gain=1.0, noise=0.1), rounds=4)
    assert found.nats == found.network_nats > 1

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import empjax
from empjax.devices import parallel
from empjax.methods import Schedule
from empjax.methods.baselines import sphere
from empjax.methods.sac import Sac, Transitions
from empjax.methods.sac.buffer import Buffer
from empjax.methods.settings import Settings
from empjax.storage import snapshots
from empjax.storage.directory import Identity, RunDirectory
from empjax.storage.saver import Saver
from empjax.storage.snapshots import Snapshot
from empjax.training import loop

from ..custom.worlds import Everything
from ..helpers import configure, trainer_of


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_skills_map_to_the_sphere_with_equal_areas(size):
    skills = np.random.default_rng(size).uniform(-1, 1, (50_000, size))
    points, n = np.asarray(jax.jit(jax.vmap(sphere.direction))(skills)), size + 1
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(points.T @ points / len(points), np.eye(n) / n, atol=0.007)
    np.testing.assert_allclose((points**4).mean(0), 3 / (n * (n + 2)), atol=0.007)


def test_the_contrastive_term_is_that_of_the_sphere():
    assert sphere.log_mean_exp(jnp.array([0.6, 0, 0.8])) == pytest.approx(
        np.log(np.sinh(1)), abs=0.03
    )


def test_the_buffer_keeps_the_newest_items_within_its_bytes():
    buffer = Buffer.create(jnp.zeros(()), block=2, most_items=100, most_bytes=31)
    assert buffer.items.nbytes == 24
    held = []
    for first in range(1, 9, 2):
        buffer = buffer.add(jnp.array([first, first + 1.0]))
        held.append(set(buffer.sample(jax.random.key(0), 100).tolist()))
    assert held[0] == {1, 2} and held[-1] == {3, 4, 5, 6, 7, 8}
    with pytest.raises(empjax.EmpjaxError, match="sac.buffer_bytes"):
        Buffer.create(jnp.zeros(10), block=2, most_items=100, most_bytes=31)


@pytest.mark.parametrize("squash", [True, False])
def test_sac_finds_the_best_action_and_the_successor_features_of_a_known_chain(squash):
    # The second of two steps has the features (1, −(a − 0.5)²), and the discount is 0.5.
    changes = {
        "sac__entropy_weight": (1e-3, 1e-3),
        "sac__hidden": 32,
        "sac__squash": squash,
        "training__optimizer": "adam",
    }
    config = configure("room", "vic", iterations=1500, sac__rate=0.02, **changes)

    def replay(key, params, actions):
        features = jnp.array([[0, 0], [1, -((actions[1, 0] - 0.5) ** 2)]])
        steps = jnp.eye(3), params["policy"], actions, features, jnp.array([0.6, 0.8])
        return Transitions(*steps, jnp.array([0.5, 0])), 0.0, ()

    sac = Sac(Settings.of(config), {"policy": 0.02}, replay)

    def train(key):
        def step(index, learner):
            keys = jax.random.split(jax.random.fold_in(key, index))
            actions = jax.random.uniform(keys[0], (config.sac.episodes, 2, 1), minval=-1)
            return sac.step(keys[1], learner, actions, {}, Schedule.at(config, index))[0]

        first = sac.init(key, {"policy": jnp.zeros((3, 1))}, jnp.zeros((2, 1)))
        parts = jax.lax.fori_loop(0, config.iterations, step, first).parts.params
        critics = sac._critics(replay(key, {"policy": None}, jnp.zeros((2, 1)))[0])
        return parts["policy"], critics.apply(parts["critics"], jnp.eye(3)[0], jnp.zeros(1))

    raw_actions, successors = parallel.jit(train)(jax.random.key(0))
    assert (np.tanh if squash else float)(raw_actions[1, 0]) == pytest.approx(0.5, abs=0.1)
    np.testing.assert_allclose(successors, [[0.5, 0], [0.5, 0]], atol=0.03)


@pytest.mark.parametrize("name", ["vic", "diayn", "csf", "metra"])
def test_each_baseline_earns_more_than_an_agent_that_stands_still(name):
    """The reward's own networks learn too, so a return would rise even with a fixed policy."""

    def final_return(**rates):
        changes = {"iterations": 1200, "training__optimizer": "adam", "sac__hidden": (32, 32)}
        trainer, start = trainer_of(configure("room", name, **changes, **rates))
        ((state, _),) = trainer.advance([(0, start, 1100)])
        ((_, sums),) = trainer.advance([(0, Snapshot(*state, [{"iteration": 1100}], 1), 1200)])
        return sums["train_return"] / 100

    # Rates of exactly 0 would need another compilation.
    fixed = final_return(training__policy_rate=1e-12, training__encoder_rate=1e-12)
    assert final_return() > fixed + 0.5 * abs(fixed)


@pytest.mark.slow
def test_a_baseline_with_memory_resumes_bit_for_bit_in_a_users_world(tmp_path):
    changes = {"world__history_steps": 2, "training__optimizer": "adam", "log_every": 2}
    config = configure("custom", "diayn,smoke", sac__episodes=4, sac__batch=4, **changes)
    trainer, start = trainer_of(config, Everything())
    folder, whole = RunDirectory(tmp_path), [x for _, x in loop.train(trainer, {0: start}, 0)]
    with folder.claim(config, {}, Identity({}, {}), fresh=False), Saver(folder) as saver:
        saver.keep(whole[1])
    stored = snapshots.rewind(folder)
    start = Snapshot(
        stored.agent(start.agent.spec), stored.learner(trainer.shapes[1]), stored.metrics, 2
    )
    *_, (_, resumed) = loop.train(trainer, {0: start}, 0)
    chex.assert_trees_all_equal(resumed[:2], whole[-1][:2])
    first, last = (x.agent.params["encoder"]["core"] for x in (whole[0], resumed))
    assert (first["params"]["value"] != last["params"]["value"]).any()


def test_requests_that_a_baseline_cannot_serve():
    for variants in ("vic,direct", "vic,metra", "csf,paper", "diayn,loose"):
        with pytest.raises(empjax.EmpjaxError, match="do not combine"):
            empjax.load_config("room", variants)

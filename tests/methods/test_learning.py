import chex
import jax
import numpy as np
import pytest

import empjax
from empjax.config import differences
from empjax.devices import parallel
from empjax.evaluation import evaluator
from empjax.methods import Direct, Schedule

from ..helpers import Line, configure, task_of, trainer_of, untrained

SHORT = {"evaluation__rounds": 6, "evaluation__curve_rounds": 1, "evaluation__curve_points": 1}


def test_a_short_run_learns_and_beats_markov():
    ours, markov = (
        empjax.train(configure("password", v, iterations=120, **SHORT)) for v in ("", "markov")
    )
    assert ours.metrics[0]["eval_nats"] < 1
    assert 6.5 < ours.result["nats"] < ours.result["ceiling"]
    assert markov.result["nats"] < 2.5


def test_direct_trains_a_world_whose_step_blocks_gradients():
    class Opaque(Line):
        def advance(self, state, action, noise, params):
            # JAX raises an error if it is asked to differentiate a callback.
            action = jax.pure_callback(np.asarray, action, action, vmap_method="expand_dims")
            return super().advance(state, action, noise / 10, params)

    task = task_of(Opaque())
    config = configure("password", "direct", iterations=300, agent__skill_dim=1)
    method, agent, key = Direct().configured(config), untrained(task, config), jax.random.key(0)

    def train(key, agent):
        def step(state, i):
            return method.step(
                jax.random.fold_in(key, i), task, *state, Schedule.at(method.settings, i)
            )[:2], None

        return jax.lax.scan(step, (agent, method.init(key, task, agent)), np.arange(300))[0][0]

    before, after = (
        evaluator.evaluate(key, task, a, 6).nats for a in (agent, parallel.jit(train)(key, agent))
    )
    # The first skills use half of the range, and do not correct the first step's noise.
    assert after > before + 0.7


def first_iteration(config):
    trainer, before = trainer_of(config)
    ((after, nats),) = trainer.advance([(0, before, config.log_every)])
    chex.assert_tree_all_finite((after, nats))
    return trainer, before, after


def moved(before, after, part):
    pairs = zip(*(jax.tree.leaves(state[0].params[part]) for state in (before, after)), strict=True)
    return any((old != new).any() for old, new in pairs)


@pytest.mark.slow
def test_paper_runs_an_iteration_at_its_real_network_sizes():
    config = configure("password", "paper")
    assert (config.ensemble.steps, config.iterations, config.training.policy_rate) == (
        300,
        5000,
        1.5e-5,
    )
    config.ensemble.steps = 3
    _, before, after = first_iteration(config)
    members = after[1].groups["skills"].members
    weights = (2 + 4 + 1) * 16 + 17 * 16 + 17 * 3
    assert {len(leaf) for leaf in jax.tree.leaves(members)} == {weights}
    assert not after[1].trunk.params
    assert moved(before, after, "policy") and moved(before, after, "encoder")


@pytest.mark.parametrize("world", ["password", "room", "plus"])
def test_paper_laptop_differs_from_paper_only_in_counts_and_rates(world):
    paper, laptop = (configure(world, name) for name in ("paper", "paper_laptop"))
    changed = {key for key, *_ in differences(paper, laptop) if not key.endswith("_rate")}
    counts = {"iterations", "ensemble.steps", "ensemble.pairs"}
    assert changed == counts | {"variants", "log_every", "evaluation.curve_points"}
    members = laptop.ensemble
    assert (members.posteriors, members.critics, members.members_read) == ("whole", "mlp", "value")


@pytest.mark.parametrize("variants", ["fixed,loose,smoke", "direct,fixed,paper_nets,smoke"])
def test_fixed_leaves_the_encoder_alone(variants):
    _, before, after = first_iteration(configure("t_maze", variants, log_every=4))
    assert moved(before, after, "policy") and not moved(before, after, "encoder")


def test_td_learns_the_password_with_its_memory():
    run = empjax.train(configure("password", "td", iterations=700, **SHORT))
    assert run.config.td.posterior == "network"
    assert 4 < run.result["nats"] < run.result["ceiling"]  # No memory scores 1.

"""Tiny worlds and scripted agents, whose right answers are known."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

import empjax
from empjax.agent import Agent, Context, Spec
from empjax.config import override
from empjax.devices import parallel
from empjax.envs.registry import make_task
from empjax.envs.worlds import base
from empjax.training.problem import Problem
from empjax.training.program import Trainer


def configure(name, variants="", **changes):
    """`agent__skill_dim=1` stands for `agent.skill_dim`."""
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return override(empjax.load_config(name, variants), changes)


def task_of(env):
    """Takes a world's name, or an environment that has `lengths`."""
    env = empjax.make(env)[0] if isinstance(env, str) else env
    return make_task(env, None, env.lengths(env.default_params))


def trainer_of(config, env=None, seeds=1):
    """Returns a trainer, and the snapshot that each seed starts from."""
    problem = Problem(config, env)
    trainer = Trainer(
        problem, blank := problem.blank_agent(problem.statistics), parallel.plan(seeds)
    )
    return trainer, *(trainer.untrained(seed, blank) for seed in range(seeds))


def spec_for(task, config):
    lengths = task.history_steps, task.skill_steps
    return Spec(task.observations(), task.actions(), *lengths, **config.agent)


def untrained(task, config, seed=0, spec=None):
    spec = spec or spec_for(task, config)
    statistics = {"centre": jnp.zeros(()), "scale": jnp.ones(())}
    return jax.jit(lambda key: Agent.create(key, spec, statistics))(jax.random.key(seed))


def play(env, params, actions, count=256, **fixed):
    """Runs `count` episodes of fixed actions. Returns observations and states, by episode and t.

    `fixed` replaces fields of the first state.
    """

    def episode(key):
        keys = jax.random.split(key, len(actions) + 1)
        observation, state = env.reset(keys[0], params)
        state = state.replace(
            **{name: jnp.asarray(x, getattr(state, name).dtype) for name, x in fixed.items()}
        )

        def step(state, inputs):
            observation, state, reward, terminated, truncated, _ = env.step(
                inputs[0], state, inputs[1], params
            )
            return state, (observation, state, (reward != 0) | terminated | truncated)

        _, (observations, states, odd) = jax.lax.scan(
            step, state, (keys[1:], jnp.asarray(actions, float))
        )
        join = lambda first, rest: jnp.concatenate([first[None], rest])  # noqa: E731
        return *jax.tree.map(join, (observation, state), (observations, states)), odd

    *result, odd = jax.device_get(
        jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), count))
    )
    assert not odd.any(), "a world has no reward and no end"
    return result


def assert_noisy(values, mean, steps=1):
    """Checks that `values` are `mean` plus `steps` draws of the worlds' noise."""
    np.testing.assert_allclose(values.mean(0), mean, atol=0.008 * steps**0.5)
    np.testing.assert_allclose(values.std(0), 0.03 * steps**0.5, rtol=0.2)


class Scripted(Agent):
    """An agent whose memory and policy are functions of what it observes."""

    remember: Any = struct.field(pytree_node=False, default=None)
    policy: Any = struct.field(pytree_node=False, default=None)

    @classmethod
    def of(cls, task, policy, remember=None, memory=1, skill_dim=2, scale=4.0):
        config = configure("password", agent__context_size=memory, agent__skill_dim=skill_dim)
        statistics = {"centre": jnp.zeros(()), "scale": jnp.asarray(scale, float)}
        return cls(spec_for(task, config), {}, statistics, None, remember, policy)

    def encode(self, context, action, observation, noise):
        memory = jnp.zeros(self.spec.context_size) if context is None else context.carry[0]
        memory = self.remember(memory, observation) if self.remember else memory
        return Context(
            (memory, observation), jnp.concatenate([self.normalise(observation), memory])
        )

    def skillset(self, context):
        return None

    def raw_action(self, skillset, context, skill):
        return self.policy(*context.carry, skill)


@struct.dataclass
class LineState:
    time: jax.Array
    position: jax.Array
    gain: jax.Array


class Line(base.World):
    """Differentiable. The history shows a gain, and each step adds gain × action + noise."""

    action_size = 1
    observation_scale = (1, 1)
    noise = 0.3

    def lengths(self, params):
        return 1, 2

    def start(self, key, params):
        return LineState(
            jnp.int32(0), jnp.zeros(1), jax.random.uniform(key, minval=0.3, maxval=1.5)
        )

    def draw_noise(self, key):
        return self.noise * jax.random.normal(key, (1,))

    def advance(self, state, action, noise, params):
        return state.replace(
            position=state.position + (state.time > 1) * (state.gain * action + noise)
        )

    def observe(self, key, state, action, params):
        return base.vector(state.position, state.gain * (state.time == 1))

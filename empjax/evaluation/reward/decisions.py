"""Episodes in which each decision is a whole skill or one action, and earns the summed reward."""

import dataclasses
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp

from ...agent import Agent, Context, rollout
from ...envs.adapters.base import Adapter, RewardSimulator
from ...envs.task import Abilities, Simulator, Task
from ...errors import EmpjaxError
from ...types import ArrayLike, EnvParams, Key, Observation, Space, WorldState


class Tally(NamedTuple):
    """The environment's state, with the reward and the steps since the last decision."""

    world: WorldState
    reward: jax.Array
    steps: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    time: jax.Array  # The steps since the reset.


@dataclasses.dataclass(unsafe_hash=True)
class Tallying(Simulator):
    """The simulator `inner`, with a `Tally` as its state. It truncates at any `horizon`."""

    inner: RewardSimulator
    horizon: int | None

    def __post_init__(self) -> None:
        self.name = self.inner.name
        self.abilities = Abilities(host_batch=self.inner.abilities.host_batch)
        self.running, self.close = self.inner.running, self.inner.close  # type: ignore

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, Tally]:
        observation, world = self.inner.reset(key, params)
        no, zero = jnp.array(False), jnp.int32(0)
        return observation, Tally(world, jnp.float32(0), zero, no, no, zero)

    def step(
        self, key: Key, state: Tally, action: jax.Array, params: EnvParams
    ) -> tuple[Observation, Tally, ArrayLike]:
        found, time = self.inner.transition(key, state.world, action, params), state.time + 1
        if jnp.size(found.reward) != 1:
            raise EmpjaxError(
                f"{self.name} gives a reward of shape {jnp.shape(found.reward)}. Give one number."
            )
        reward = state.reward + jnp.asarray(found.reward, jnp.float32).reshape(())
        terminated, truncated = (jnp.asarray(x, bool) for x in found[3:])
        truncated |= self.horizon is not None and time >= self.horizon
        state = Tally(found.state, reward, state.steps + 1, terminated, truncated, time)
        return found.observation, state, terminated | truncated

    def check(self, params: EnvParams) -> None:
        self.inner.check(params)

    def action_space(self, params: EnvParams) -> Space:
        return self.inner.action_space(params)

    def observation_space(self, params: EnvParams) -> Space | None:
        return self.inner.observation_space(params)


def tallied(
    simulator: Simulator, params: EnvParams, skill_steps: int, longest: int | None = None
) -> Task:
    """Returns the task of these episodes. They end by the world's limit, or by `longest` steps."""
    if not isinstance(simulator, Adapter):
        raise EmpjaxError(f"{simulator.name} has no reward. Give an environment that has one.")
    inner, params = simulator.with_reward(params)
    horizon = longest and min(longest, int(inner.time_limit(params) or longest))
    return Task(Tallying(inner, horizon), params, 0, skill_steps)


def skill_space(agent: Agent) -> gymnasium.spaces.Box | gymnasium.spaces.Discrete:
    """Returns the agent's skills as an action space."""
    if count := agent.spec.skill_count:
        return gymnasium.spaces.Discrete(count)
    return gymnasium.spaces.Box(-1, 1, (agent.spec.skills.size,))


def bounded(agent: Agent, skill: ArrayLike) -> jax.Array:
    """Returns the skill that a trainer chose. A Gaussian policy's can be out of bounds."""
    skill = agent.spec.skills.checked(skill)
    return skill if agent.spec.skill_count else jnp.clip(skill, -1, 1)


def between_skills(agent: Agent, context: Context, observation: Observation) -> Context:
    """Returns the context that the next skill starts from.

    An agent that was trained with no history has only ever started a skill from a fresh context.
    """
    return context if agent.spec.history_steps else agent.begin(observation)


def begin(key: Key, task: Task, agent: Agent | None) -> rollout.Carry:
    """Starts an episode. With no `agent`, its decisions are the world's own actions."""
    state = task.start(key)
    return rollout.Carry(state, agent and agent.begin(state.observation))  # type: ignore[arg-type]


def decide(
    key: Key, task: Task, agent: Agent | None, carry: rollout.Carry, choice: ArrayLike
) -> rollout.Carry:
    """Runs a skill, or takes an action. The episode's end cuts a skill short."""
    tally = carry.state.world._replace(reward=jnp.float32(0), steps=jnp.int32(0))
    carry = carry._replace(state=carry.state._replace(world=tally))
    if agent is None:
        return carry._replace(state=task.step(key, carry.state, choice))
    state, context = rollout.run_skill(key, task, agent, carry, bounded(agent, choice))[0]
    return rollout.Carry(state, between_skills(agent, context, state.observation))


def terminated(carry: rollout.Carry) -> jax.Array:
    """Returns whether nothing follows this state. A NaN in an observation ends an episode too."""
    return carry.state.world.terminated | carry.state.failed

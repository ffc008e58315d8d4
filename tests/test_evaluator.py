import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special, stats

from empjax.evaluation import evaluator

from .helpers import Line, Scripted, task_of


def score(task, agent, rounds=16):
    return evaluator.evaluate(jax.random.key(0), task, agent, rounds)


def password(task):
    def shift(memory, observation):
        return jnp.append(memory[1:], observation[2])

    def policy(memory, observation, skill):
        return jnp.append(4 * skill - observation[:2], memory[0])

    return Scripted.of(task, policy, shift, memory=4)


def t_maze(task):
    def policy(memory, observation, skill):
        # The large hall only, from the 0.5 that makes a turn to a step short of the far walls.
        target = jnp.array([5.5 + 1.95 * skill[0], memory[0] * (2.75 + 2.15 * skill[1])])
        return jnp.where(observation[3] == 2, target - observation[:2], jnp.append(1, memory))

    return Scripted.of(task, policy, lambda memory, observation: memory + observation[2])


def agent_observation(task):
    def remember(memory, observation):
        """Keeps the soonest point at the goal, and the steps that are left from there."""
        goal = observation[3:5]
        steps = jnp.ceil(jnp.abs(goal).max() - 0.9)
        door = jnp.sign(goal) * jnp.minimum(steps, jnp.abs(goal))
        return jnp.where(observation[5] > 0, jnp.append(door, 8 - steps) / 4, memory)

    def policy(memory, observation, skill):
        return 4 * (memory[:2] + observation[2] * memory[2] * skill) - observation[:2]

    return Scripted.of(task, policy, remember, memory=3)


@pytest.mark.parametrize(
    ("script", "known"), [(password, 8.27), (t_maze, 7.02), (agent_observation, 8.8)]
)
def test_scripted_skillsets_score_what_an_independent_evaluator_gave(script, known):
    task = task_of(script.__name__)
    result = score(task, script(task), rounds=64 if script is agent_observation else 16)
    assert result.nats == pytest.approx(known, abs=0.15)
    assert result.nats < task.abilities.ceiling


def test_skills_that_ignore_z_score_zero():
    task = task_of("t_maze")
    result = score(task, Scripted.of(task, lambda memory, observation, skill: jnp.array([0.5, 0])))
    assert -0.05 < result.nats < 3 * result.stderr


@pytest.mark.parametrize("noise", [0.01, 0.3, 1.0])
def test_gaussian_channel_scores_its_information(noise):
    class Channel(Line):
        def lengths(self, params):
            return 0, 1

        def advance(self, state, action, draw, params):
            return state.replace(position=action + draw / self.noise * noise)

        def observe(self, key, state, action, params):
            return jnp.append(state.position, 0.0)

    def density(y):
        return (stats.norm.cdf((y + 1) / noise) - stats.norm.cdf((y - 1) / noise)) / 2

    y = np.linspace(-1 - 8 * noise, 1 + 8 * noise, 20001)
    known = integrate.trapezoid(special.entr(density(y)), y) - stats.norm(scale=noise).entropy()
    task = task_of(Channel())
    result = score(
        task, Scripted.of(task, lambda memory, observation, skill: skill, skill_dim=1, scale=1), 32
    )
    assert known - 0.03 < result.nats < known + 3 * result.stderr

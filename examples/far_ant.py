"""A task for Ant's skills: the only reward is for reaching a point 20 m away.

usage: empjax downstream --workdir=runs/ant --world=examples.far_ant:FarAnt
"""

import math

import gymnasium

GOAL, WITHIN, STEPS = (20.0, 0.0), 2.0, 400


class FarAnt(gymnasium.Wrapper):
    """Has the spaces of the config `ant`, so that its agents can act here."""

    def __init__(self, render_mode=None):
        ant = gymnasium.make(
            "Ant-v5",
            max_episode_steps=STEPS,
            render_mode=render_mode,
            exclude_current_positions_from_observation=False,
            include_cfrc_ext_in_observation=False,
            terminate_when_unhealthy=False,
        )
        super().__init__(ant)

    def step(self, action):
        observation, _, _, truncated, info = self.env.step(action)
        reached = math.dist(observation[:2], GOAL) <= WITHIN
        return observation, float(reached), reached, truncated, info

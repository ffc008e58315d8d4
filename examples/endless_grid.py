"""MiniGrid's FourRooms, except that the goal does not end the episode.

An episode that ends has no options left, so skills that are trained where the goal ends it learn
to walk around the goal. Train them here, and use them in the real task:

    empjax run --config=custom:direct --config.world.name=examples.endless_grid:four_rooms \\
        --workdir=runs/rooms
    empjax downstream --workdir=runs/rooms --world=xminigrid/MiniGrid-FourRooms
"""

import xminigrid
from xminigrid.types import StepType
from xminigrid.wrappers import Wrapper


class Endless(Wrapper):
    def step(self, params, timestep, action):
        return self._env.step(params, timestep, action).replace(step_type=StepType.MID)


def four_rooms():
    return Endless(xminigrid.make("MiniGrid-FourRooms")[0])

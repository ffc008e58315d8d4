"""XLand-MiniGrid, whose `reset` and `step` return a `TimeStep`. That is the state here too."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import xminigrid
from xminigrid.core.constants import NUM_COLORS, NUM_TILES, Tiles
from xminigrid.types import TimeStep
from xminigrid.wrappers import GymAutoResetWrapper, Wrapper

from ....errors import EmpjaxError
from ....types import Environment, EnvParams, Key, Observation, Space
from ...task import Abilities, Region
from ..base import Renderer, Transition
from .base import SuiteSimulator

FPS, ENCODINGS = 4, ("rule_encoding", "goal_encoding")
names, make = xminigrid.registered_environments, xminigrid.make


def default_params(env: Environment) -> EnvParams:
    return env.default_params()


def code(env: Environment) -> object:
    return env


class Simulator(SuiteSimulator):
    def __init__(self, name: str, env: Environment, params: EnvParams):
        layer = env
        while isinstance(layer, Wrapper):
            if isinstance(layer, GymAutoResetWrapper):
                raise EmpjaxError(
                    "GymAutoResetWrapper loses an episode's last observation. Leave it out: "
                    "empjax resets the environment itself."
                )
            layer = layer._env
        own = type(layer).__module__.startswith("xminigrid.envs.")
        self._fixed = [x for x in ENCODINGS if own and _is_fixed(env, params, x)]
        super().__init__(name, env, params)

    def offers(self, params: EnvParams) -> Abilities:
        def render(state: TimeStep) -> np.ndarray:
            return self._env.render(params.replace(render_mode="rgb_array"), state)

        return Abilities(_position, regions=_regions, renderer=lambda: Renderer(render, FPS))

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, TimeStep]:
        found = self._env.reset(params, key)
        return found.observation, found

    def transition(
        self, key: Key, state: TimeStep, action: jax.Array, params: EnvParams
    ) -> Transition:
        # Under `vmap`, a step runs every kind of rule and goal, unless it sees that all episodes
        # have the same one. The rest of this reset is never computed.
        first = self._env.reset(params, jax.random.key(0)).state
        fixed = {name: getattr(first, name) for name in self._fixed}
        state = state.replace(state=state.state.replace(**fixed))
        found = self._env.step(params, state, jnp.asarray(action, int))
        terminated = found.last() & (found.discount == 0)
        return Transition(
            found.observation, found, found.reward, terminated, found.last() & ~terminated
        )

    def time_limit(self, params: EnvParams) -> int | None:
        return params.max_steps

    def action_space(self, params: EnvParams) -> Space:
        return gymnasium.spaces.Discrete(self._env.num_actions(params))

    def observation_space(self, params: EnvParams) -> Space | None:
        """Each cell of the view is a tile's id and a colour's id. Wrappers call the view "img"."""

        def space(seen: jax.ShapeDtypeStruct) -> Space:
            if seen.shape == (params.view_size, params.view_size, 2):
                counts = np.broadcast_to([NUM_TILES, NUM_COLORS], seen.shape)
                return gymnasium.spaces.MultiDiscrete(counts, seen.dtype)
            return gymnasium.spaces.Box(-np.inf, np.inf, seen.shape)

        seen = jax.eval_shape(self.reset, jax.random.key(0), params)[0]
        found = jax.tree.map(space, seen)
        return gymnasium.spaces.Dict(found) if isinstance(found, dict) else found


def _is_fixed(env: Environment, params: EnvParams, field: str) -> bool:
    """Returns whether a field of the first state is the same for every key."""
    first = jax.vmap(lambda key: getattr(env.reset(params, key).state, field), out_axes=None)
    try:
        jax.eval_shape(first, jax.random.split(jax.random.key(0)))
    except Exception:  # Tracing the simulator reports any other fault.
        return False
    return True


def _position(state: TimeStep) -> jax.Array:
    """Rows count downwards, so y is minus the row."""
    return state.state.agent.position[::-1] * jnp.array([1, -1])


def _regions(state: TimeStep) -> list[Region]:
    """Returns a square for each cell of the floor and of the goal. Other cells have no size."""
    tiles = state.state.grid[..., 0]
    rows, columns = np.indices(tiles.shape).reshape(2, -1)
    low, tiles = np.column_stack([columns, -rows]) - 0.5, tiles.reshape(-1, 1)
    return [
        Region(low, low + (tiles != Tiles.WALL)),
        Region(low, low + (tiles == Tiles.GOAL), True),
    ]

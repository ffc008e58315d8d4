"""pobax's own worlds, which are written for gymnax's five-value API.

The package imports many other simulators, so these tests load single files of it.
"""

import importlib.util
import runpy
from pathlib import Path

import jax
import pytest

from empjax.envs import checks
from empjax.envs.registry import make_task

if not (POBAX := importlib.util.find_spec("pobax")):
    pytest.skip("pobax is not installed", allow_module_level=True)
KEY, NORTH, EAST = jax.random.key(0), 0, 2


def test_the_t_maze_ends_in_its_real_last_state():
    (folder,) = POBAX.submodule_search_locations
    env = runpy.run_path(Path(folder) / "envs/jax/tmaze.py", run_name=__name__)["TMaze"](2)
    checks.check_task(task := make_task(env))
    state, step = task.start(KEY), jax.jit(type(task).step)
    for action in (EAST, EAST, EAST, NORTH, EAST):
        state = step(task, KEY, state, action)
    assert state.done and state.world.grid_idx == 4  # A reset would have given 0.

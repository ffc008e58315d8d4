"""`downstream`: from a finished run to the results of solving a task with its frozen agent."""

import contextlib
from collections.abc import Callable, Iterable

from ...config.kinds import TEXT, choice, count, optional, several
from ...errors import EmpjaxError
from ...evaluation.goals import LEARNERS as GOAL_LEARNERS
from ...evaluation.goals import UPDATES
from ...evaluation.reward import LEARNERS as REWARD_LEARNERS
from ...evaluation.reward import STEPS
from ...storage.directory import RunDirectory
from ...storage.files import PathLike
from ...types import Environment, EnvParams, Json
from ..result import Run
from . import goals, reward
from .frozen import Frozen


def downstream(
    run: Run | PathLike,
    agents: str | Iterable[str] | None = None,
    *,
    task: str | None = None,
    updates: int | None = None,
    steps: int | None = None,
    skill_steps: int | None = None,
    output: PathLike | None = None,
    callback: Callable[[str, Json], object] | None = None,
    world: str | None = None,
    history: str | None = None,
    env: Environment | None = None,
    env_params: EnvParams | None = None,
) -> dict[str, Json]:
    """Solves a task with a finished run's frozen agent. See docs/reward.md and docs/goals.md.

    Args:
        run: What `train` returned, or a run directory.
        agents: For the reward, any of "skills", "untrained" and "primitive". For goals, any of
            "representation", "skills", "random", "pixels" and "skill_for". By default, all that
            the world allows.
        task: "reward" learns the world's own reward, and "goals" reaches goals. By default it is
            the one that the other arguments are for, or else goals in the papers' worlds only.
        updates: For goals, the length of each learner's training.
        steps: For the reward, the environment steps that each learner gets.
        skill_steps: For the reward, the steps of a skill; by default, as in training.
        output: Where results are kept, and found again. By default, `downstream/` in the run
            directory, if there is one.
        callback: Called with each agent's name and result.
        world: The name of a world with the agent's spaces. A directory of a run in your own world
            needs it, as `module:Class`, or else `env`.
        history: For a directory of a run with your own history function, `module:function`.
        env: An environment with the agent's spaces, in place of the run's.
        env_params: Its parameters.
    """
    task = optional(choice("reward", "goals")).checked("task", task)
    updates = optional(count(1, 10**7)).checked("updates", updates)
    steps = optional(count(1, 10**12)).checked("steps", steps)
    skill_steps = optional(count(1, 10_000)).checked("skill_steps", skill_steps)
    names = None if agents is None else list(dict.fromkeys(several(TEXT).checked("agents", agents)))
    only = set(names or ()) - (set(GOAL_LEARNERS) & set(REWARD_LEARNERS))
    asked = {task} - {None}
    asked |= {"goals"} if updates or only & {*GOAL_LEARNERS, "skill_for"} else set()
    asked |= {"reward"} if steps or skill_steps or only & set(REWARD_LEARNERS) else set()
    if len(asked) > 1:
        raise EmpjaxError(
            "These arguments mix the two tasks. The reward takes steps, skill_steps and the agents "
            f"{', '.join(REWARD_LEARNERS)}. Goals take updates and {', '.join(GOAL_LEARNERS)}, "
            "skill_for."
        )
    frozen = Frozen.of(run, world, history, env, env_params)
    place = output or (frozen.workdir and frozen.workdir / "downstream")
    folder, tell = RunDirectory(place) if place else None, callback or (lambda *_: None)
    with contextlib.closing(frozen.task.simulator):
        # Only the papers' worlds, and subclasses of them, set their own lengths. None has a reward.
        if asked == {"goals"} or (not asked and frozen.task.abilities.lengths):
            return goals.solve(frozen, names, folder, tell, updates or UPDATES)
        return reward.solve(frozen, names, folder, tell, steps or STEPS, skill_steps)

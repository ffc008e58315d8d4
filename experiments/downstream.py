"""Earns a world's reward, or reaches goals, with a finished run's frozen agent.

usage: empjax downstream --workdir=DIR [--task=reward|goals] [--agents=NAME,...] [flags]

The checkpoint is never changed, and the same command again reads the results that it finds.
docs/reward.md and docs/goals.md explain them.
"""

import os
import sys
from typing import Any

import empjax
from empjax.evaluation import goals, reward

from . import cli


def main(argv: list[str]) -> None:
    values = cli.text_flags(
        workdir="the run directory",
        task="reward or goals (default: goals in the papers' worlds, and the reward elsewhere)",
        agents="those to run (default: all that the world allows)",
        steps=f"reward: each learner's environment steps (default: {reward.STEPS})",
        skill_steps="reward: the steps of a skill (default: as in training)",
        updates=f"goals: the length of each learner's training (default: {goals.UPDATES})",
        output="where the results go (default: WORKDIR/downstream)",
        **cli.WORLD_FLAGS,
    )
    looking_up = {"skill_for": "the posterior picks the skill, with no training"}
    usage = __doc__
    for task, agents in (("the reward", reward.LEARNERS), ("goals", goals.LEARNERS | looking_up)):
        usage += f"\nagents for {task}:\n" + "".join(f"  {x:15} {agents[x]}\n" for x in agents)
    cli.parse(values, argv, usage)
    if not values.workdir:
        raise empjax.EmpjaxError("Say which run to use, with --workdir=DIR.")
    given = {name: values[name].value for name in values if name != "workdir"}
    with cli.saving_when_stopped(lambda: "Finished agents are saved. Run the same command again."):
        empjax.downstream(values.workdir, callback=show, **given)
    output = values.output or os.path.join(values.workdir, "downstream")
    print(f"{'files':15} {os.path.abspath(os.path.expanduser(output))}")


def show(name: str, result: dict[str, Any]) -> None:
    if "steps_to_90" in result:
        reached, before = result["steps_to_90"], result["pretraining_steps"]
        line = f"{name:15} return {result['return']:z.3g} after {result['env_steps']:,} steps; "
        line += f"90% of the best after {reached:,}" if reached else "never 90% of the best"
        print(line + f"; pre-training took {before:,} more" * bool(before))
    if "success" in result:
        line = f"{name:15} success {result['success']:.1%}, return {result['return']:.1f}"
        if first := result.get("first_at_95"):
            line += f"; 95% after {first['updates']:,} updates, {first['env_steps']:,} steps"
            line += f" and {first['seconds']:.0f} s"
        print(line)
    if "coverage" in result:
        print(
            f"{name:15} one skill ends within 0.25 of {result['own_success']:.1%} of its own end "
            f"points and {result['reachable_success']:.1%} of all reachable ones; skills cover "
            f"{result['coverage']:.1%} of that area"
        )


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])

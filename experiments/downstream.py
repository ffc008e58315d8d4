"""Reaches goals with a finished run's frozen agent. Its checkpoint is never changed.

usage: empjax downstream --workdir=DIR [--agents=NAME,...] [--updates=N]

The same command again reads the results that it finds. docs/goals.md explains them.
"""

import os
import sys
from typing import Any

import empjax
from empjax.evaluation.goals import LEARNERS, UPDATES

from . import cli


def main(argv: list[str]) -> None:
    values = cli.text_flags(
        workdir="the run directory",
        agents="those to run (default: all that the world allows)",
        updates=f"the length of each learner's training (default: {UPDATES})",
        output="where the results go (default: WORKDIR/downstream)",
        **cli.WORLD_FLAGS,
    )
    agents = LEARNERS | {"skill_for": "the posterior picks the skill, with no training"}
    listed = "".join(f"\n  {name:15} {text}" for name, text in agents.items())
    cli.parse(values, argv, f"{__doc__}\nagents:{listed}")
    if not values.workdir:
        raise empjax.EmpjaxError("Say which run to use, with --workdir=DIR.")
    updates = UPDATES if values.updates is None else values.updates
    own = {"output": values.output, "world": values.world, "history": values.history}
    with cli.saving_when_stopped(lambda: "Any agents above are saved. Run the same command again."):
        empjax.downstream(values.workdir, values.agents, updates=updates, callback=show, **own)
    output = values.output or os.path.join(values.workdir, "downstream")
    print(f"{'files':15} {os.path.abspath(os.path.expanduser(output))}")


def show(name: str, result: dict[str, Any]) -> None:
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

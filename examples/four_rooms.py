"""Learned and exact empowerment on FourRooms, as maps over the start cells.

usage: python examples/four_rooms.py [SKILL_STEPS [SEED]]
"""

import sys

import jax
import numpy as np
from matplotlib.figure import Figure

import empjax


def main(steps=2, seed=10):
    env, params = empjax.make("FourRooms-misc")
    params = params.replace(fail_prob=0.0, resample_init_pos=True)
    config = empjax.load_config("custom", "direct")
    config.world.skill_steps, config.seed = steps, seed
    config.iterations, config.agent.policy_hidden = 8000, (64, 64)
    config.training.policy_rate = 0.001
    config.training.action_noise, config.training.blur = (0.1, 0.03), (0.01, 0.002)
    config.evaluation.rounds *= 4  # The posterior has 103 start cells to learn by heart.
    run = empjax.train(config, env=env, env_params=params)
    agent, state = run.agent, env.reset(jax.random.key(0), params)[1]

    learned, exact = np.full((2, 13, 13), np.nan)
    for cell in np.asarray(env.coords):
        if (cell != np.asarray(state.goal)).any():
            start = state.replace(pos=cell)
            context = agent.begin(env.get_obs(start))
            estimate = empjax.empowerment(agent, env, start, context, params, samples=2048)
            learned[*cell] = estimate.nats
            exact[*cell] = empjax.exact_empowerment(env, start, agent.skill_steps, params)
    score = f"{run.result['nats']:.2f} ± {run.result['nats_stderr']:.2f}"
    print(f"{steps} steps: learned {score}, exact {np.nanmean(exact):.2f}")

    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, name, values in zip(
        figure.subplots(1, 2), ("learned", "exact"), (learned, exact), strict=True
    ):
        picture = axes.imshow(values, vmin=np.nanmin(learned), vmax=np.nanmax(exact))
        axes.set(title=f"{name}: mean {np.nanmean(values):.2f}", xticks=[], yticks=[])
    figure.colorbar(picture, label=f"nats in {steps} steps")
    figure.savefig("four_rooms.png", dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])

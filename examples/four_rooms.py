"""Learned and exact empowerment on FourRooms, as maps over the start cells.

usage: python examples/four_rooms.py [SKILL_STEPS [SEED]]
"""

import sys

import jax
import numpy as np
from matplotlib.figure import Figure

import empjax

SKILLS = 4096


def main(steps=2, seed=10):
    env, params = empjax.make("FourRooms-misc")
    params = params.replace(fail_prob=0.0, resample_init_pos=True)
    config = empjax.load_config("custom", "direct")
    config.world.skill_steps, config.seed = steps, seed
    run = empjax.train(config, env=env, env_params=params)
    agent, key = run.agent, jax.random.key(0)

    def end_cell(state, skill):
        context = agent.begin(env.get_obs(state))
        skillset = agent.skillset(context)

        def step(carry, _):
            state, context = carry
            action = agent.act(skillset, context, skill)
            observation, after, *_ = env.step_env(key, state, action, params)
            ended = (state.pos == state.goal).all()
            after = after.replace(pos=jax.numpy.where(ended, state.pos, after.pos))
            return (after, agent.observe(context, action, observation)), None

        return jax.lax.scan(step, (state, context), length=agent.skill_steps)[0][0].pos

    # With no slips, a start's information is the entropy of the cells where its skills end.
    end_cells = jax.jit(jax.vmap(end_cell, (None, 0)))
    skills = jax.random.uniform(key, (SKILLS, agent.skill_dim), minval=-1)
    state, (counted, exact) = env.reset(key, params)[1], np.full((2, 13, 13), np.nan)
    for cell in np.asarray(env.coords):
        if (cell != np.asarray(state.goal)).any():
            start = state.replace(pos=cell)
            shares = np.unique(end_cells(start, skills), axis=0, return_counts=True)[1] / SKILLS
            counted[*cell] = -shares @ np.log(shares)
            exact[*cell] = empjax.exact_empowerment(env, start, agent.skill_steps, params)
    result = run.result
    print(
        f"{steps} steps: score {result['nats']:.2f} ± {result['nats_stderr']:.2f}, "
        f"untrained {result['untrained_nats']:.2f}, counted {np.nanmean(counted):.2f}, "
        f"exact {np.nanmean(exact):.2f}"
    )

    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, name, values in zip(
        figure.subplots(1, 2), ("learned", "exact"), (counted, exact), strict=True
    ):
        picture = axes.imshow(values, vmin=np.nanmin(counted), vmax=np.nanmax(exact))
        axes.set(title=f"{name}: mean {np.nanmean(values):.2f}", xticks=[], yticks=[])
    figure.colorbar(picture, label=f"nats in {steps} steps")
    figure.savefig("four_rooms.png", dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A shipped world entered as a user's would be, with observations × 100 + 1,000.

usage: python examples/rescaled.py WORLD [VARIANTS [SEED]]
"""

import sys

from gymnax.wrappers.purerl import GymnaxWrapper

import empjax


class Rescaled(GymnaxWrapper):
    def reset(self, key, params=None):
        observation, state = self._env.reset(key, params)
        return 100 * observation + 1000, state

    def step(self, key, state, action, params=None):
        observation, *rest, info = self._env.step(key, state, action, params)
        info = info | {"final_observation": 100 * info["final_observation"] + 1000}
        return 100 * observation + 1000, *rest, info


def rescaled(name, config):
    """Sets the world's lengths in `config`, and returns the other arguments of `empjax.train`."""
    env, params = empjax.make(name)
    config.world.history_steps, config.world.skill_steps = env.lengths(params)
    easier = params.replace(curriculum=True) if hasattr(params, "curriculum") else params
    return {"env": Rescaled(env), "env_params": easier, "eval_env_params": params}


def main(name, variants="", seed=10):
    config = empjax.load_config("custom", variants)
    config.seed = seed
    result = empjax.train(config, **rescaled(name, config)).result
    print(f"{name} {variants}: {result['nats']:.2f} nats in {result['seconds']:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])

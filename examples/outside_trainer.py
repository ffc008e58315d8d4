"""Stable-Baselines3's PPO solves MountainCarContinuous, with a trained agent's skills as actions.

usage: pip install stable-baselines3 && python examples/outside_trainer.py [VARIANTS]
"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import empjax

# gymnax's copy of this world has the same spaces and is far faster, so the skills train there.
config = empjax.load_config("custom", ",".join(["direct", *sys.argv[1:]]))
config.seed, config.iterations = 10, min(config.iterations, 1000)
config.world.name, config.world.skill_steps = "MountainCarContinuous-v0", 32
config.world.resolution = (0.2, 0.02)  # At a coarse resolution, only skills that go far differ.
agent = empjax.train(config).agent

env, _ = empjax.skill_env(agent, gymnasium.make("MountainCarContinuous-v0"))
model = PPO("MlpPolicy", env := Monitor(env), n_steps=256, seed=10, device="cpu")
for when, decisions in (("before", 0), ("after", 4096)):
    if decisions:
        model.learn(decisions)
    mean, spread = evaluate_policy(model, env, n_eval_episodes=20, deterministic=False)
    print(f"return {when} PPO: {mean:.1f} ± {spread:.1f}")

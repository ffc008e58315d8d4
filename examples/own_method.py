"""Empowerment with a cost on energy: a new objective, a sweep over its weight, and a plot.

usage: python examples/own_method.py [VARIANTS]
"""

import sys

import jax
import jax.numpy as jnp
from matplotlib.figure import Figure

import empjax
from empjax.methods import Direct, rollout


class Thrifty(Direct):
    """Maximises I(z; o_n) − β · the mean squared action."""

    beta: float

    def objective(self, nats, steps):
        return nats - self.beta * jnp.square(steps.action).mean()


@jax.jit
def energy(task, agent):
    keys = jax.vmap(rollout.Keys.split)(jax.random.split(jax.random.key(0), 1000))
    episodes = jax.vmap(rollout.play, (0, None, None))(keys, task, agent)
    return jnp.square(episodes.actions).mean()


def main(variants="direct"):
    config = empjax.load_config("room", variants)
    config.seed, config.iterations = 10, min(config.iterations, 3000)
    config.evaluation.curve_points, config.evaluation.rounds = 1, min(config.evaluation.rounds, 24)
    betas, energies, scores = (0, 6, 12, 25, 100), [], []
    for beta in betas:  # Only the first run compiles.
        run = empjax.train(config, method=Thrifty(beta=beta))
        energies.append(float(energy(run.task, run.agent)))
        scores.append(run.result["nats"])
        print(f"β = {beta:3}: {scores[-1]:.2f} nats, energy {energies[-1]:.3f}")

    axes = Figure(figsize=(5, 3.6), layout="constrained").subplots()
    axes.plot(energies, scores, marker="o", label="trained")
    axes.axhline(run.result["untrained_nats"], color="grey", linestyle="--", label="untrained")
    for beta, place in zip(betas, zip(energies, scores, strict=True), strict=True):
        axes.annotate(f"β = {beta}", place, (4, -12), textcoords="offset points")
    axes.set(xlabel="mean squared action", ylabel="held-out nats", xscale="log", title="room")
    axes.margins(0.15)
    axes.legend(loc="upper left")
    axes.figure.savefig("own_method.png", dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])

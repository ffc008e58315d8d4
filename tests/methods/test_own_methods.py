"""A researcher's own method, and sweeps over its hyperparameters."""

import chex
import jax
import jax.numpy as jnp
import pytest

import empjax
from empjax import methods
from empjax.agent import rollout
from empjax.training import program

from ..custom.worlds import Params, Walk, custom
from ..helpers import configure

SHORT = {"evaluation__rounds": 2, "evaluation__curve_points": 1, "training__optimizer": "adam"}


def energy(run):
    def episode(key):
        return jnp.square(rollout.play(rollout.Keys.split(key), run.task, run.agent).actions).mean()

    return jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), 256)).mean()


def thrifty(base):
    class Thrifty(base):
        beta: float

        def objective(self, nats, steps):
            return nats - self.beta * jnp.square(steps.action).mean()

    return Thrifty


class ThriftyVic(methods.Vic):
    beta: float

    def reward(self, reward, outcomes, actions):
        return reward.plus(-self.beta * jnp.square(actions).mean(1) / len(actions))


@pytest.mark.parametrize(
    ("variant", "method", "iterations"),
    [
        ("direct", thrifty(methods.Direct), 500),
        ("", thrifty(methods.Ensemble), 80),
        ("vic", ThriftyVic, 600),
    ],
)
@pytest.mark.slow
def test_a_cost_on_energy_gives_gentler_skills(variant, method, iterations):
    config = configure("room", variant, iterations=iterations, **SHORT)
    free, costly = (empjax.train(config, method=method(beta=beta)) for beta in (0, 100.0))
    assert energy(costly) < 0.3 * energy(free)


def test_the_method_is_part_of_a_runs_identity_and_of_its_record(tmp_path, smoke_run):
    config, method = smoke_run.config, thrifty(methods.Direct)
    runs = [empjax.train(config, tmp_path / str(x), method=method(beta=x)) for x in (0, 5)]
    chex.assert_trees_all_close(runs[0].agent.params, smoke_run.agent.params, atol=1e-3)
    records = empjax.load_results(tmp_path)
    assert [(x["method"], x["own.method.beta"]) for x in records] == [("own", 0), ("own", 5)]
    assert records[1]["label"] == "password direct,smoke,Thrifty own.method.beta=5.0"
    assert empjax.train(config, tmp_path / "5", method=method(beta=5.0)).result == runs[1].result

    class Edited(methods.Direct):
        beta: float

    Edited.__name__ = "Thrifty"
    for other, message in [(method(beta=2), "beta: 5.0 there, 2.0 now"), (Edited(5), "other code")]:
        with pytest.raises(empjax.EmpjaxError, match=message):
            empjax.train(config, tmp_path / "5", method=other)
    with pytest.raises(empjax.EmpjaxError, match="Pass it again, as method="):
        empjax.train(runs[1].config)


def test_a_method_that_breaks_the_protocol_is_told_so(tmp_path):
    class Branches(methods.Direct):
        def objective(self, nats, steps):
            return nats if nats > 0 else 0

    for method, message in [(Branches(), "test_own_methods.py, line"), (Branches, "instance")]:
        with pytest.raises(empjax.EmpjaxError, match=message):
            empjax.train(configure("room", "direct,smoke"), tmp_path / "run", method=method)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("variant", ["direct,smoke", "smoke", "vic,smoke"])
def test_a_sweep_compiles_once(variant, monkeypatch):
    compiled = []

    def count(event, seconds, **details):
        compiled.extend([details] * event.endswith("backend_compile_duration"))

    monkeypatch.setattr(program, "programs", {})
    fixed = {"training__optimizer": "adam", "sac__buffer_episodes": 64}
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        first = empjax.train(custom(variant, **fixed), env=Walk(), env_params=Params(speed=1.0))
        assert compiled
        compiled.clear()
        changes = {"seed": 1, "iterations": 50, "training__policy_rate": 0.001}
        changes |= {"training__blur": (0.2, 0.1), "training__action_noise": (0.1, 0.1)}
        changes |= {"ensemble__policy_delta": (0.1, 0.1), "sac__entropy_weight": (1, 1)}
        config = custom(variant, **fixed, **changes)
        second = empjax.train(config, env=Walk(), env_params=Params(speed=2.0))
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    assert not compiled and second.metrics[-1]["iteration"] == 50
    assert second.result["resolution"]["0"] == pytest.approx(
        2 * first.result["resolution"]["0"], rel=0.01
    )


def test_no_two_methods_can_share_a_compiled_program():
    """JAX's caches compare tree structures, and those ignore a dataclass's type."""
    config = configure("room", "vic")
    kinds = list(methods.METHODS.values())
    structures = [jax.tree.structure(methods.Method.configured(kind(), config)) for kind in kinds]
    assert [structures.count(x) for x in structures] == [1] * len(kinds)

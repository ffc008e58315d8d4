import json
import subprocess
import sys
from pathlib import Path

import pytest

import empjax
from empjax.config import VARIANTS, check_applied, differences, from_saved, override
from empjax.config.files import shipped
from empjax.config.settings import SETTINGS, WORLD_PARAMS
from empjax.envs.registry import WORLDS
from empjax.envs.world_settings import resolve
from empjax.training.problem import Problem

from .helpers import configure


def test_every_world_has_a_config():
    assert set(shipped()) == {*WORLDS, "custom", "ant", "half_cheetah", "humanoid"}


@pytest.mark.parametrize("world", WORLDS)
def test_every_variant_builds_and_survives_json(world):
    for variant in ["", *VARIANTS]:
        config = resolve(empjax.load_config(world, variant))
        assert config.world.name == world
        assert not differences(config, from_saved(json.loads(json.dumps(config.to_dict()))))


@pytest.mark.parametrize("world", [*WORLDS, "custom"])
def test_every_variant_counts_as_applied(world):
    for variant in VARIANTS:
        check_applied(empjax.load_config(world, variant))
        check_applied(empjax.load_config(world, f"{variant},smoke"))


def test_the_order_of_variants_does_not_matter():
    first, second = (
        empjax.load_config("t_maze", v) for v in ("smoke, markov,direct", "direct,markov,smoke")
    )
    assert first == second and first.method == "direct" and not first.agent.memory


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("iterations", "1e4", 10_000),
        ("iterations", " 10_000 ", 10_000),
        ("iterations", 1e4, 10_000),
        ("agent.memory", "False", False),
        ("agent.policy_hidden", "(16, 8)", (16, 8)),
        ("agent.policy_hidden", "16,8", (16, 8)),
        ("agent.policy_hidden", 16, (16,)),
        ("agent.policy_hidden", "[]", ()),
        ("world.params.bits", "8", 8),
    ],
)
def test_values_are_read_as_people_type_them(key, typed, value):
    found = resolve(override(empjax.load_config("password"), {key: typed}))[key]
    assert found == value and type(found) is type(value)


def test_the_lengths_follow_an_edited_world_parameter():
    config = empjax.load_config("password")
    config.world.params.bits = 8
    assert (resolve(config).world.history_steps, resolve(config).world.skill_steps) == (8, 12)


def test_only_training_has_the_curriculum():
    problem = Problem(configure("t_maze"))
    assert problem.task.params.curriculum and not problem.evaluation_task.params.curriculum


@pytest.mark.parametrize(
    ("name", "variants", "changes", "message"),
    [
        ("pasword", "", {}, "Did you mean 'password'"),
        ("password", "driect", {}, "Did you mean 'direct'"),
        ("password", "paper,direct", {}, "do not combine"),
        ("password", "", {"iteratons": 5}, "Did you mean 'iterations'"),
        ("password", "", {"bits": 5}, "Did you mean 'world.params.bits'"),
        ("password", "", {"world.name": "tmaze"}, "Did you mean 't_maze'"),
        ("password", "", {"iterations": 0}, "whole number from 1"),
        ("password", "", {"iterations": "2.5"}, "whole number"),
        ("password", "", {"iterations": "1,000"}, "whole number"),
        ("password", "", {"posterior.rate": "nan"}, "a number from 0"),
        ("custom", "", {"world.resolution": "0,05"}, "one number or several.*decimal point"),
        ("custom", "", {"world.resolution": "0,5"}, "one number or several"),
        ("password", "", {"training.blur": "0,05"}, "one number or several"),
        ("password", "", {"agent.policy_hidden": "1,024"}, "one number or several"),
        ("password", "", {"variants": "markov"}, "labelled 'markov', but agent.memory is True"),
        ("password", "", {"variants": "direct"}, "labelled 'direct', but method is"),
        ("password", "", {"world.params.wait": 3}, "no parameter 'wait'"),
        ("password", "", {"world.skill_steps": 3}, "sets world.skill_steps itself"),
        ("password", "direct", {"training.action_noise": (0, 0)}, "above 0"),
        ("password", "", {"agent.context_size": 200}, "up to 20,000.*`direct`"),
        ("password", "", {"agent.keypoints": 4}, r"\(height, width, channels\).*shape \(5,\)"),
        ("gray_room", "", {"agent.keypoints": 0}, r"\(entries,\).*shape \(32, 32, 1\)"),
        ("gray_room", "identity", {}, r"\(entries,\).*shape \(32, 32, 1\)"),
    ],
)
def test_bad_input_names_the_cause(name, variants, changes, message):
    with pytest.raises(empjax.EmpjaxError, match=message):
        empjax.train(override(empjax.load_config(name, variants), changes))


def test_the_docs_list_every_key_and_variant():
    page = (Path(__file__).parents[1] / "docs" / "config.md").read_text(encoding="utf-8")
    names = [*SETTINGS, *VARIANTS, *(f"world.params.{name}" for name in WORLD_PARAMS)]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_importing_and_loading_a_config_do_not_load_jax():
    code = "import sys, empjax; empjax.load_config('push'); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_json_config_must_name_its_world(tmp_path):
    (tmp_path / "config.json").write_text('{"iterations": 5}')
    with pytest.raises(empjax.EmpjaxError, match="Add world.name"):
        empjax.load_config(tmp_path / "config.json")

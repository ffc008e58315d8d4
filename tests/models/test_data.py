"""Data files as people save them, and what is refused."""

import numpy as np
import pytest

import empjax
from empjax.envs.episodes import Episodes
from empjax.models import files
from empjax.models.log import Log
from empjax.training.problem import Problem

from ..helpers import configure
from .logs import room_log

CLEAN = room_log()


@pytest.fixture
def saved(tmp_path):
    def save(save=np.savez, **changes):
        save(tmp_path / "log.npz", **{k: x for k, x in (CLEAN | changes).items() if x is not None})
        return tmp_path / "log.npz"

    return save


def problem(path, name="custom", env=None, **changes):
    changes = {"world__skill_steps": 7} | changes if name == "custom" else changes
    return Problem(configure(name, "direct,smoke", **changes), env, data=path)


class Unpickled:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


def without_the_last_mark():
    return np.pad(CLEAN["terminals"][:-1], (0, 1))


@pytest.mark.parametrize(
    "changes",
    [
        {"save": np.savez_compressed},
        {name: x.astype(float) for name, x in CLEAN.items()},
        {"terminals": CLEAN["terminals"] > 0},
        {"terminals": CLEAN["terminals"][:, None].astype(int)},
        {"terminals": 0 * CLEAN["terminals"], "timeouts": CLEAN["terminals"]},
        {"terminals": without_the_last_mark()},
        {"rewards": np.zeros(3), "observations_mean": np.zeros(2), "infos": np.array(Unpickled())},
        {"actions": np.where(CLEAN["terminals"][:, None], np.nan, CLEAN["actions"])},
        {"observations": np.asfortranarray(CLEAN["observations"])},
    ],
)
def test_other_ways_to_save_the_same_episodes_are_the_same_data(saved, changes):
    clean = problem(saved()).identity.passed["data"]
    assert problem(saved(**changes)).identity.passed["data"] == clean
    assert problem(saved(actions=CLEAN["actions"] / 2)).identity.passed["data"] != clean


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": None}, "no array `actions`"),
        ({"terminals": None, "dones": CLEAN["terminals"]}, "no array `terminals`.*dones"),
        ({"actions": CLEAN["actions"][1:]}, "`observations` has 320, `actions` has 319"),
        ({"observations": CLEAN["observations"] * [1, np.nan]}, "`observations` holds NaN"),
        ({"observations": np.array([Unpickled()] * 320)}, "`observations` cannot be read"),
        ({"actions": np.array(["up"] * 320)}, "`actions` is not an array of numbers"),
        ({"terminals": 2 * CLEAN["terminals"]}, "`terminals` must have"),
        ({"terminals": np.arange(320) % 4 == 3}, "longest episode in the data has 3 steps"),
        (room_log(episodes=5), "too few episodes: 5 of 7 steps"),
    ],
)
def test_a_fault_in_the_file_is_named(saved, changes, message):
    with pytest.raises(empjax.EmpjaxError, match=message):
        problem(saved(**changes))


def test_a_file_that_is_missing_or_cut_short_is_named(saved, tmp_path):
    (path := saved()).write_bytes(path.read_bytes()[:999])
    for given, message in (
        (path, "cut short"),
        (tmp_path / "no.npz", "not exist"),
        (tmp_path, "Minari"),
    ):
        with pytest.raises(empjax.EmpjaxError, match=message):
            problem(given)


def test_terminals_are_real_ends_only_beside_timeouts(saved):
    assert not files.read(saved()).ended.any()
    log = files.read(saved(timeouts=np.arange(320) == 2))
    assert log.times()[1][:9].tolist() == [2, 1, 0, 4, 3, 2, 1, 0, 7]
    assert np.flatnonzero(log.ended)[:2].tolist() == [7, 15]


def test_the_spaces_come_from_the_data_unless_an_environment_is_passed(saved):
    alone = problem(saved(actions=np.arange(320) % 3), "room")
    assert (alone.config.world.name, alone.has_world, alone.spec.skill_steps) == ("data", False, 7)
    assert alone.spec.actions.discrete and alone.spec.actions.size == 3
    assert alone.config.variants == ("direct", "model", "smoke")
    assert problem(saved(), "room", empjax.make("room")[0]).has_world
    with pytest.raises(empjax.EmpjaxError, match=r"shape \(2,\), and .* has \(4,\)"):
        problem(saved(), "room", empjax.make("noisy_room")[0])


def test_frames_saved_as_bytes_get_the_scale_of_the_world(saved):
    path = saved(observations=np.full((320, 32, 32), 51, np.uint8))
    frames = problem(path, "gray_room", empjax.make("gray_room")[0]).data.at(0)
    np.testing.assert_allclose(frames, np.full((32, 32, 1), 0.2), rtol=1e-6)
    assert problem(path).spec.observations.images[0].integer


def test_a_models_settings_are_refused_without_the_variant_or_too_small():
    with pytest.raises(empjax.EmpjaxError, match="without the variant `model`"):
        Problem(configure("room", "direct", model__real_steps=999))
    with pytest.raises(empjax.EmpjaxError, match="5 rounds of 16 episodes take 560"):
        Problem(configure("room", "direct,model", model__real_steps=500))


def test_a_log_keeps_only_steps_that_were_taken_and_sound():
    """One runs on, one ends at once, and two give a NaN: at step 2, and at the reset."""
    live = np.array([[1, 1, 1], [1, 0, 0], [1, 1, 0], [0, 0, 0]], bool)
    steps, failed = np.arange(1, 13).reshape(4, 3), np.array([0, 0, 1, 1], bool)
    log = Log.of(Episodes(-np.arange(4), 10 * steps, steps, None, live, failed))
    assert log.at(slice(None)).tolist() == [0, 1, 2, 3, -1, 4, -2, 7]
    assert log.actions.tolist() == [10, 20, 30, 0, 40, 0, 70, 0]
    assert (np.flatnonzero(log.last).tolist(), np.flatnonzero(log.ended).tolist()) == (
        [3, 5, 7],
        [5],
    )

"""What the pictures show, and how a user can change them."""

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageSequence

import empjax
from empjax import figures
from empjax.envs.registry import make_task
from empjax.figures import directions, film, skill_grid, video
from empjax.figures.scene import Scene
from experiments import plot

from .custom.odd_worlds import Point
from .helpers import Scripted


class Lamp(Point):
    """A frame's red is x, and its green is y."""

    def render(self, state, params):
        return np.full((8, 8, 3), [*(128 + 25 * state.inner), 0])


class Broken(Point):
    def render(self, state, params):
        raise RuntimeError("no screen")


def straight(env):
    task = make_task(env, None, (0, 4))
    return task, Scripted.of(task, lambda memory, seen, skill: skill)


def test_a_world_with_frames_shows_where_each_skill_ends(tmp_path):
    task, agent = straight(Lamp())
    skills = skill_grid.spread(agent, skill_grid.ROWS, skill_grid.COLUMNS, skill_grid.EXTENT)
    ends = np.array([frames[-1][0, 0, :2] for frames in skill_grid.frames(task, agent)])
    np.testing.assert_allclose(ends, 128 + 100 * skills, atol=1.01)

    video.save(tmp_path / "skills.gif", task, agent)
    with Image.open(tmp_path / "skills.gif") as gif:
        reds = [np.array(x.convert("RGB"))[0, 9, 0] for x in ImageSequence.Iterator(gif)]
    np.testing.assert_allclose(reds, 128 - 25 * 0.7 * np.arange(5), atol=1.01)


def test_an_image_observation_serves_as_a_frame():
    env = Point(show=lambda key, x: jnp.zeros((9, 9)).at[0, 4 + x[0].astype(int)].set(1))
    task, agent = straight(env)
    (frames,) = film.record(task, agent, np.float32([[1, 0]]), 1).frames
    assert [round(x[0, :, 0].argmax() * 9 / film.WIDTH) for x in frames] == [4, 5, 6, 7, 8]


def test_a_world_that_cannot_render_still_has_a_picture_and_a_video_says_why(tmp_path):
    assert skill_grid.frames(*straight(Broken())) == []
    for env, message in ((Broken(), "no screen.*MUJOCO_GL"), (Point(), "has no renderer")):
        with pytest.raises(empjax.EmpjaxError, match=message):
            video.save(tmp_path / "skills.gif", *straight(env))


@pytest.mark.parametrize("mixed", [False, True])
def test_the_plane_is_the_one_that_skills_move_and_not_the_noisiest(mixed):
    random = np.random.default_rng(0)
    skills, mixing = random.uniform(-1, 1, (1000, 2)), np.eye(2, 20, 3)
    mixing = np.pad(random.normal(size=(2, 10)), ((0, 0), (0, 10))) if mixed else mixing
    ends = skills @ mixing + random.normal(size=(1000, 20)) * np.repeat([0.01, 3], 10)
    scene = Scene(skills, skills, np.stack([0 * ends, ends], 1), ends, [])
    _, agent = straight(Point(show=lambda key, x: jnp.tile(x, 10)))
    paths, labels = directions.project(agent, scene)
    assert np.linalg.lstsq(paths[:, -1], skills)[1].max() < 0.01 * np.square(skills).sum(0).min()
    assert labels[0].startswith("direction 1") if mixed else labels[0] == "observation 3"


def test_a_method_has_one_colour_and_no_legend_covers_a_panel():
    def colours(*labels, **names):
        seeds = [[{"env_steps": x, "eval_nats": x + y} for x in (0, 1)] for y in (0, 1)]
        figure = figures.of_sweep({"a": dict.fromkeys(labels, seeds)}, ["env_steps"], names)
        figure.draw_without_rendering()
        (legend,), (axes,) = figure.legends, figure.axes
        assert not legend.get_window_extent().overlaps(axes.get_window_extent())
        texts = (text.get_text().strip().removesuffix(" (2 seeds)") for text in legend.get_texts())
        lines = ((str(x.get_color()), x.get_linestyle()) for x in legend.get_lines())
        return dict(zip(texts, lines, strict=True))

    first, second = colours("default", "direct", "vic"), colours("vic", "direct", direct="_$\\x$")
    assert second == {"vic": first["vic"], "_$\\x$": first["direct"]}
    sweep = colours("direct", *(f"direct seed={n}" for n in range(12)))
    assert len(set(sweep.values())) == 13 and sweep["direct"] == first["direct"]
    with pytest.raises(empjax.EmpjaxError, match="Did you mean 'direct'"):
        colours("direct", drect="Ours")


def test_plot_writes_a_pdf_with_the_users_labels(smoke_run, tmp_path, monkeypatch):
    (tmp_path / "run").symlink_to(smoke_run.workdir)
    drawn, save = {}, figures.save
    monkeypatch.setattr(figures, "save", lambda *x: (drawn.update(x[1]), save(*x)))
    plot.main([f"--workdir={tmp_path}", "--format=pdf", "--label=direct,smoke=Ours, β=1"])
    content = (tmp_path / "figures/comparison.pdf").read_bytes()
    assert content.startswith(b"%PDF") and b"/Type3" not in content
    assert drawn["comparison"].legends[0].get_texts()[0].get_text() == " Ours, β=1 (1 seed)"
    for flag, message in (("--format=doc", "Unknown format"), ("--label=td=x", "direct,smoke")):
        with pytest.raises(empjax.EmpjaxError, match=message):
            plot.main([f"--workdir={tmp_path}", flag])

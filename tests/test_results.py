import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import empjax
from experiments import plot
from experiments.report import claims, grid

FIXTURE = Path(__file__).parent / "storage/format_1/password"


def fake(folder, seed, nats, **changes):
    """A run directory with no checkpoints, whose curve goes from 0 to `nats`."""
    shutil.copytree(FIXTURE, folder, ignore=shutil.ignore_patterns("checkpoints", "figures"))
    for name, new in (("config", changes | {"seed": seed}), ("result", {"nats": nats})):
        path = folder / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | new))
    lines = ({"env_steps": n, "train_seconds": n, "eval_nats": n * nats} for n in (0, 1))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines) + '{"env_st')


@pytest.fixture
def sweep(tmp_path):
    fake(tmp_path / "a/deep/one", 0, 1.0, iterations=10)
    fake(tmp_path / "b $x$", 1, 3.0, iterations=10)
    fake(tmp_path / "c", 0, 5.0, iterations=20)
    fake(tmp_path / "d", 0, 7.0, variants=["_$mine^"])
    fake(tmp_path / "e copy of c", 0, 5.0, iterations=20)
    fake(tmp_path / "c.old-20270101-120000-1", 2, 9.0, iterations=20)
    fake(tmp_path / "unfinished", 3, 9.0, iterations=20)
    (tmp_path / "unfinished/result.json").unlink()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    return tmp_path


def test_seeds_are_pooled_and_the_rest_labelled_by_what_differs(sweep, caplog):
    records = empjax.load_results(sweep)
    assert [(x["label"].split()[-1], x["seed"], x["nats"]) for x in records] == [
        ("iterations=10", 0, 1),
        ("iterations=10", 1, 3),
        ("iterations=20", 0, 5),
        ("_$mine^", 0, 7),
    ]
    assert not any(isinstance(value, dict) for value in records[0].values())
    assert "unfinished" in caplog.text and "the same run as" in caplog.text


def test_the_comparison_shows_each_pools_mean_and_keeps_text_as_text(sweep, capsys):
    axes = empjax.plot(empjax.load_results(sweep)).axes[0]
    np.testing.assert_allclose([line.get_ydata() for line in axes.lines], [[0, 2], [0, 5], [0, 7]])
    assert axes.figure.legends[0].get_texts()[-1].get_text() == " _$mine^ (1 seed)"
    plot.main([f"--workdir={sweep}"])
    assert "2.00 ± 1.41" in capsys.readouterr().out and (sweep / "figures/comparison.png").exists()


def test_plot_draws_one_runs_figures_elsewhere(smoke_run, tmp_path):
    plot.main([f"--workdir={smoke_run.workdir}", f"--output={tmp_path}"])
    for name in ("skills.png", "curve.png"):
        assert (tmp_path / name).read_bytes() == (smoke_run.workdir / "figures" / name).read_bytes()


def test_a_claim_is_judged_world_by_world():
    def world(ours, markov):
        return {"ensemble": [{"nats": ours, "goals": {}}], "markov": [{"nats": markov}]}

    row = claims.claims({"password": world(8, 1), "t_maze": world(5.1, 5)}).splitlines()[2]
    assert row.endswith("| `password` 8.00 / 1.00 | `t_maze` 5.10 / 5.00 | `agent_observation` |")


def test_every_cell_of_the_grid_has_a_config_and_the_seeds_asked_for():
    cells = grid.select(list(grid.FIGURES), [*grid.SECONDS], [*grid.PARTS], None)
    seeds = {cell[:2]: cell.seeds for cell in cells}
    assert all(cell.config("").world.name == cell.world for cell in cells)
    asked = {
        ("room", "direct"): 5,
        ("t_maze", "fixed"): 5,
        ("room", "fixed"): 3,
        ("plus", "vic"): 1,
    }
    assert asked.items() <= seeds.items()

"""The commands, as separate processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import chex
import pytest

from empjax.storage import checkpoints

ROOT = Path(__file__).parents[2]
SMOKE = f"--config={ROOT / 'configs/password.py'}:direct,smoke"
# These processes train for a moment, so only the time to compile counts.
QUICK = {"XLA_FLAGS": os.environ["XLA_FLAGS"] + " --xla_backend_optimization_level=0"}


def start(command, *flags, cwd=ROOT, env=None):
    return subprocess.Popen(
        [sys.executable, "-m", f"experiments.{command}", *flags],
        cwd=cwd,
        env=os.environ | QUICK | {"PYTHONPATH": str(ROOT)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process):
    out, err = process.communicate(timeout=300)
    return process.returncode, out, err


def wait_for(process, happened):
    while process.poll() is None and not happened():
        time.sleep(0.002)


def lines(folder):
    path = folder / "metrics.jsonl"
    return path.read_text().splitlines() if path.exists() else []


def saved(folder):
    return checkpoints.restore(folder / "checkpoints", ["agent", "learner", "posterior"])[0]


def test_run_then_evaluate_with_a_relative_path_that_has_spaces(tmp_path):
    code, out, err = finish(
        start("run", SMOKE, "--workdir", "my runs/a", "--config.iterations=8e0", cwd=tmp_path)
    )
    assert (code, err) == (0, "")
    before, score, ceiling, _, files = out.splitlines()[-5:]
    assert "untrained" in before
    assert (
        "±" in score
        and "skills" in score
        and "8.36" in ceiling
        and str(tmp_path / "my runs/a") in files
    )
    assert finish(start("evaluate", "--workdir=my runs/a", cwd=tmp_path)) == (
        0,
        f"{score}\n{ceiling}\n",
        "",
    )


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_ends_bit_for_bit_the_same(tmp_path):
    flags = "--config=t_maze:smoke", "--config.iterations=12", "--config.evaluation.curve_points=4"
    alone, killed = tmp_path / "alone", tmp_path / "killed"
    assert finish(start("run", *flags, f"--workdir={alone}"))[0] == 0
    moments = [
        lambda: (killed / "agent.json").exists(),  # Before any checkpoint.
        lambda: any(killed.glob("checkpoints/3*tmp*")) or len(lines(killed)) > 5,  # Within a save.
        lambda: len(lines(killed)) > 8,  # With metrics past the last checkpoint.
        lambda: (killed / "checkpoints/12").exists(),  # Before the result.
    ]
    for moment in moments:
        process = start("run", *flags, f"--workdir={killed}")
        wait_for(process, moment)
        process.kill()
        assert finish(process)[0] == -signal.SIGKILL
    assert finish(start("run", *flags, f"--workdir={killed}"))[0] == 0
    chex.assert_trees_all_equal(saved(alone), saved(killed))

    def untimed(folder):
        return [
            {k: v for k, v in json.loads(line).items() if "seconds" not in k}
            for line in lines(folder)
        ]

    assert untimed(alone) == untimed(killed) and len(lines(killed)) == 13


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_resume(tmp_path, stop):
    process = start(
        "run", SMOKE, f"--workdir={tmp_path}", "--config.iterations=1e6", "--config.log_every=1"
    )
    wait_for(process, lambda: len(lines(tmp_path)) > 3)
    process.send_signal(stop)
    code, _, err = finish(process)
    assert code == 130 and "same command" in err and "Traceback" not in err
    assert (
        checkpoints.iterations(tmp_path / "checkpoints")[0]
        >= json.loads(lines(tmp_path)[-1])["iteration"]
    )


def test_a_signal_before_the_first_save_does_not_claim_one(tmp_path):
    process = start("run", SMOKE, f"--workdir={tmp_path}", "--config.evaluation.rounds=10000")
    wait_for(process, (tmp_path / "config.json").exists)
    process.send_signal(signal.SIGINT)
    code, _, err = finish(process)
    assert (
        code == 130 and "nothing new was saved" in err and not (tmp_path / "checkpoints").exists()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "--config=password"),
        (["run", "--config=password:smok"], "Did you mean 'smoke'"),
        (["run", "--config=password", "--config.sed=1"], "Did you mean 'seed'"),
        (["run", "--config=password", "--seed=1"], "Did you mean '--config.seed'"),
        (["run", "--config=password", "--workdri=x"], "Did you mean '--workdir'"),
        (["run", "--config=password", "--config.seed", "-1"], "whole number from 0"),
        (["run", "--config=password", "--fresh", "false"], "Unexpected argument 'false'"),
        (["run", "--config=password", "--workdir=gs://bucket/run"], "is a URL"),
        (["evaluate", "--workdir=nowhere"], "does not exist"),
        (["plot", "--workdir=."], "holds no finished run"),
        (["downstream", "--workdir=.", "--updates=0"], "whole number from 1"),
        (["reproduce", "--worlds=rom"], "Did you mean 'room'"),
        (["reproduce", "--worlds=plus", "--methods=markov"], "No cell"),
        (["benchmark", "--only=peer"], "--qdax=PYTHON"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(tmp_path, arguments, message):
    code, out, err = finish(start(*arguments, cwd=tmp_path))
    assert code == 2 and not out and len(err.splitlines()) == 1 and message in err
    assert not list(tmp_path.iterdir())


def test_several_seeds_print_their_mean_and_spread(tmp_path):
    flags = "--config=room:smoke", "--config.variants=direct", "--config.seed=3"
    flags += ("--config.training.optimizer=adam",)
    code, out, err = finish(start("run", *flags, "--seeds=2", cwd=tmp_path))
    results = [json.loads(path.read_text()) for path in tmp_path.glob("runs/*/seed-*/result.json")]
    first, second = (result["nats"] for result in results)
    assert (code, err) == (0, "") and results[0]["method"] == "direct"
    assert f"{(first + second) / 2:.2f} ± {abs(first - second) / 2**0.5:.2f} nats" in out


@pytest.mark.slow
def test_a_users_world_trains_from_their_directory_and_is_imported_only_by_name(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from tests.custom.worlds import Walk\nclass World(Walk): pass\nopen('imported', 'w')"
    )
    flags = "--config.world.name=mine:World", "--config.world.params.speed=2", "--workdir=a"
    code, out, err = finish(start("run", "--config=custom:direct,smoke", *flags, cwd=tmp_path))
    assert (code, err) == (0, "") and "(echoes an action): 3" in out
    (tmp_path / "imported").unlink()
    code, _, err = finish(start("evaluate", "--workdir=a", cwd=tmp_path))
    assert code == 2 and "--world" in err and not (tmp_path / "imported").exists()
    again = finish(start("evaluate", "--workdir=a", "--world=mine:World", cwd=tmp_path))
    assert again == (0, out.splitlines()[-2] + "\n", "")


def test_help_shows_the_commands_own_flags_and_the_variants():
    code, out, _ = finish(start("run", "--help"))
    assert code == 0 and "--workdir" in out and "paper_nets" in out and "logtostderr" not in out


@pytest.mark.slow
def test_the_benchmark_prints_and_writes_its_figures(tmp_path):
    output = tmp_path / "figures.json"
    code, out, err = finish(
        start("benchmark", "--smoke", "--only=paper", "--worlds=room", f"--output={output}")
    )
    assert (code, err) == (0, "") and "EXTRAPOLATION" in out
    row = json.loads(output.read_text())["paper"]["room"]
    assert row["extrapolated_hours"] == pytest.approx(row["iteration_seconds"] * 1000 / 3600)


@pytest.mark.slow
def test_reproduce_estimates_then_reports_and_resumes(tmp_path):
    flags = "--worlds=password", "--methods=direct", "--seeds=1", "--variant=smoke"
    flags += "--only=baselines,goals,claims", f"--workdir={tmp_path}"
    code, out, err = finish(start("reproduce", *flags))
    assert (code, err) == (0, "") and out.startswith("1 of 1 runs are left")
    nats = json.loads((tmp_path / "smoke/password/direct/seed-10/result.json").read_text())["nats"]
    report = Path(out.splitlines()[-1].removeprefix("report").strip())
    shown = f"{round(nats, 3):.2f}".replace("-", "−")
    assert f"| `direct` | {shown} (1) | – | – |" in report.read_text(encoding="utf-8")
    assert (report.parent / "baselines.png").exists()
    assert finish(start("reproduce", *flags, "--estimate"))[1].startswith("0 of 1 runs are left")

"""What a run prints while it trains."""

from experiments.common import progress


def test_an_earlier_score_is_shown_with_its_iteration(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    with progress.progress(100) as show:
        show({"iteration": 10, "seconds": 3, "compile_seconds": 1, "eval_nats": -0.001})
        show({"iteration": 50, "seconds": 11, "compile_seconds": 1})
    assert capsys.readouterr().out.splitlines()[:2] == [
        "iteration 10/100: 0.00 nats, 00:18 left",
        "iteration 50/100: 0.00 nats at iteration 10, 00:10 left",
    ]

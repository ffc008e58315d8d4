"""The report's tables, as Markdown. A cell is mean ± s.d. (seeds), and "–" was not run."""

import math
from collections.abc import Iterable, Sequence

import jax

import empjax
from empjax.agent import Agent
from empjax.config.settings import BASELINES
from empjax.evaluation.goals import LEARNERS
from empjax.storage.results import mean_and_spread
from empjax.training.problem import Problem

from . import published
from .data import Data, goals, mean, rows
from .grid import OURS, WITH_PAPER_NETS
from .published import GOAL_WORLDS, MARKOV, NON_MARKOV

ABSENT = "–"


def table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(row)} |" for row in body)
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *lines])


def name(method: str) -> str:
    return "default" if method == "ensemble" else f"`{method}`"


def show(value: float | None, form: str = ".2f") -> str:
    return ABSENT if value is None else format(value, form).replace("-", "−")


def headline(data: Data) -> str:
    def best(world: str) -> str:
        method = best_baseline(data, world)
        return f"{show(mean(data, world, method))} ({method.upper()})" if method else ABSENT

    head = ["world", "paper", "default", "`direct`", "best baseline", "ceiling"]
    return table(
        head,
        (
            [f"`{world}`", _bound(world, "published"), *(show(mean(data, world, x)) for x in OURS)]
            + [best(world), _bound(world, "ceiling")]
            for world in NON_MARKOV + MARKOV
        ),
    )


def best_baseline(data: Data, world: str) -> str | None:
    scores = {x: score for x in BASELINES if (score := mean(data, world, x)) is not None}
    return max(scores, key=scores.__getitem__, default=None)


def non_markov(data: Data) -> str:
    def ratio(world: str) -> str:
        ours, markov = (mean(data, world, method) for method in ("ensemble", "markov"))
        return ABSENT if ours is None or markov is None else f"{math.exp(ours - markov):,.1f}"

    body = _scores(data, NON_MARKOV, ("ensemble", "markov", "fixed", "no_curriculum"))
    body += [["skills, as a multiple of `markov`'s", *map(ratio, NON_MARKOV)]]
    body += [["… in the paper", *(str(published.RATIOS[world]) for world in NON_MARKOV)]]
    return _by_world(NON_MARKOV, body)


def table_1(data: Data) -> str:
    methods = (*OURS, *BASELINES, "identity", "fixed", "loose")
    body = _scores(data, MARKOV, methods)
    for method, row in zip(methods, body, strict=False):
        for column, nats in enumerate(published.TABLE_1.get(method, ()), 1):
            row[column] += "" if nats is None else f" *{show(nats, '.1f')}*"
    return _by_world(MARKOV, body)


def baselines(data: Data) -> str:
    return _by_world(NON_MARKOV, _scores(data, NON_MARKOV, (*OURS, *BASELINES)))


def paper_nets(data: Data) -> str:
    ablations = dict.fromkeys(x for methods in WITH_PAPER_NETS.values() for x in methods)
    methods, worlds = ["paper_nets", *(f"paper_nets,{x}" for x in ablations)], [*WITH_PAPER_NETS]
    return _by_world(worlds, _scores(data, worlds, methods)[:-2])


def seconds(data: Data) -> str:
    worlds = NON_MARKOV + MARKOV
    return table(
        ["seconds of training", *map(name, (*OURS, *BASELINES))],
        (
            [
                f"`{x}`",
                *(show(mean(data, x, y, "train_seconds"), ".0f") for y in (*OURS, *BASELINES)),
            ]
            for x in worlds
        ),
    )


def objectives(data: Data) -> str:
    def row(method: str) -> list[str]:
        first = next(iter(rows(data, "room", method)), {})
        found = goals(data, "room", method).get("skill_for", {})
        returns = " → ".join(show(x, ".1f") for x in first.get("train_return", [None]))
        return [
            name(method),
            returns,
            show(found.get("coverage"), ".0%"),
            show(found.get("distance"), ".1f"),
        ]

    return table(["on `room`", "own return", "coverage", "distance"], map(row, (*OURS, *BASELINES)))


def sizes(_: Data) -> str:
    def counts(world: str, variant: str) -> list[int]:
        problem = Problem(empjax.load_config(world, variant))
        params = jax.eval_shape(
            lambda key: Agent.create(key, problem.spec, {}), jax.random.key(0)
        ).params
        return [
            problem.spec.feature_size(),
            *(sum(leaf.size for leaf in jax.tree.leaves(params[x])) for x in ("policy", "encoder")),
        ]

    body = [
        [
            "the paper",
            *(" / ".join(map(str, x)) for x in zip(*published.TABLE_2.values(), strict=True)),
        ]
    ]
    for method, variant in (("paper_nets", "paper_nets"), ("ensemble", ""), ("direct", "direct")):
        body += [[name(method), *(" / ".join(map(str, counts(x, variant))) for x in MARKOV)]]
    return table(["context / θ_z / η", *(f"`{world}`" for world in MARKOV)], body)


def phase_2(data: Data) -> str:
    def row(world: str, agent: str) -> list[str]:
        found = goals(data, world).get(agent, {})
        first = found.get("first_at_95") or {}
        cells = [show(found.get("success"), ".1%"), show(found.get("return"), ".1f")]
        cells += [show(first.get(key), ",.0f") for key in ("updates", "env_steps", "seconds")]
        return [f"`{world}`", f"`{agent}`", *cells]

    head = [
        "world",
        "agent",
        "success",
        "return",
        "updates to 95%",
        "steps to 95%",
        "seconds to 95%",
    ]
    return table(head, (row(x, y) for x in GOAL_WORLDS for y in (*LEARNERS, "skill_for")))


def skill_for(data: Data) -> str:
    def row(world: str, method: str) -> list[str]:
        found = [x["goals"]["skill_for"] for x in rows(data, world, method) if x["goals"]]

        def share(key: str) -> str:
            values = [x[key] for x in found]
            return f"{sum(values) / len(values):.1%} ({min(values):.1%})" if values else ABSENT

        keys = ("own_success", "reachable_success", "coverage")
        return [f"`{world}`", name(method), str(len(found)), *map(share, keys)]

    head = ["world", "method", "seeds", "own end points", "reachable points", "coverage"]
    return table(head, (row(world, method) for world in NON_MARKOV for method in OURS))


def _scores(data: Data, worlds: Sequence[str], methods: Iterable[str]) -> list[list[str]]:
    """Returns a row for each method, then the paper's score and the ceiling."""

    def cell(world: str, method: str) -> str:
        nats = [row["nats"] for row in rows(data, world, method)]
        return f"{mean_and_spread(nats)} ({len(nats)})".replace("-", "−") if nats else ABSENT

    body = [[name(method), *(cell(world, method) for world in worlds)] for method in methods]
    body += [["the paper's method", *(f"*{_bound(world, 'published')}*" for world in worlds)]]
    return body + [["ceiling", *(_bound(world, "ceiling") for world in worlds)]]


def _bound(world: str, which: str) -> str:
    return str(getattr(empjax.make(world)[0], which))


def _by_world(worlds: Sequence[str], body: list[list[str]]) -> str:
    return table(["nats", *(f"`{world}`" for world in worlds)], body)

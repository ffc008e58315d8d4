"""The race against the baselines, in which both sides are shortened alike.

Schedules stretch to a run's length, so a long run says little about how soon a score can be had.
Each method therefore trains at several lengths, and the shortest that reach one score are compared.
"""

from collections.abc import Sequence

SHARES = (1 / 8, 1 / 4, 1 / 2, 1.0)
# The score to reach is this far under the best that any baseline has. With no margin, a baseline
# would be charged for doubling its time to gain a hundredth of a nat.
MARGIN = 0.1

Row = dict[str, float]  # The means of "nats" and "train_seconds" over seeds, and their "share".


def judge(ours: Sequence[Row], baselines: Sequence[Sequence[Row]]) -> dict[str, float | None]:
    """Compares our runs with those of whichever baseline reaches the score soonest.

    >>> def runs(*rows):
    ...     return [{"nats": nats, "train_seconds": seconds} for nats, seconds in rows]
    >>> judge(runs((6, 2), (8, 4)), [runs((5, 3), (6.95, 6), (7, 12))])["times_sooner"]
    1.5
    """
    theirs = [row for rows in baselines for row in rows]
    nats = max(row["nats"] for row in theirs) - MARGIN
    us, them = (
        min((row["train_seconds"] for row in rows if row["nats"] >= nats), default=None)
        for rows in (ours, theirs)
    )
    sooner = them / us if us and them else None
    return {"nats": nats, "our_seconds": us, "their_seconds": them, "times_sooner": sooner}

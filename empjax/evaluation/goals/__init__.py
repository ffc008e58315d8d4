"""Reaching goals with a trained agent: phase 2 of the Markov paper, and `skill_for`.

The true state is used here to place a goal and to say when it is reached. No agent sees it.
"""

UPDATES = 3000
LEARNERS = {
    "representation": "primitive actions, on the learned representation",
    "skills": "skills as actions, on the learned representation",
    "random": "primitive actions, on a random encoder",
    "pixels": "primitive actions, on raw observations",
}

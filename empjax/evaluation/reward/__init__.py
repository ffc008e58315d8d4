"""Earning a world's own reward with a frozen agent's skills."""

STEPS = 500_000
LEARNERS = {
    "skills": "the trained skills as actions",
    "untrained": "the skills that the run started from",
    "primitive": "the world's own actions",
}

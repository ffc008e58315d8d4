"""These tests use the real packages of the extras, and each skips if its package is missing."""

import jax
import pytest


@pytest.fixture(autouse=True)
def allow_rank_promotion():
    """Other libraries rely on it."""
    jax.config.update("jax_numpy_rank_promotion", "allow")
    yield
    jax.config.update("jax_numpy_rank_promotion", "raise")

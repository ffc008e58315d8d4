import jax
import pytest


@pytest.fixture
def gymnax_broadcasting():
    """gymnax's own environments rely on rank promotion."""
    with jax.numpy_rank_promotion("allow"):
        yield

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from empjax.networks.skills import BoxMixture


def random_density(seed, flexible):
    random = np.random.default_rng(seed)
    return BoxMixture(
        weights=jnp.asarray(random.dirichlet(np.ones(4))),
        centres=jnp.asarray(random.uniform(-1, 1, (3, 2))),
        scales=jnp.asarray(random.uniform(0.05, 0.4, (3, 2))),
        radii=jnp.asarray(random.uniform(0.1, 3, (3, 2))) if flexible else None,
        shears=jnp.tril(random.uniform(-1, 1, (3, 2, 2)), -1) if flexible else None,
    )


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_density_integrates_to_one_and_matches_its_samples(seed, flexible):
    density = random_density(seed, flexible)
    axis = np.arange(-6, 6, 0.02) + 0.01
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    mass = np.exp(jax.jit(jax.vmap(BoxMixture.log_prob, (None, 0)))(density, grid)) * 0.02**2
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    keys = jax.random.split(jax.random.key(seed), 50_000)
    samples = np.asarray(jax.jit(jax.vmap(BoxMixture.sample, (None, 0)))(density, keys))
    np.testing.assert_allclose(samples.mean(0), mass @ grid, atol=0.02)
    np.testing.assert_allclose(np.cov(samples.T), np.cov(grid.T, aweights=mass), atol=0.03)

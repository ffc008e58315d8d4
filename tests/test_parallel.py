import jax
import jax.numpy as jnp
import numpy as np
import pytest

from empjax.devices import parallel


@pytest.mark.parametrize(("count", "chunk"), [(1, 4), (7, 2), (8, 2), (13, 100)])
def test_sharded_map_is_vmap_for_any_count(count, chunk):
    xs = np.arange(3.0 * count).reshape(count, 3)
    ys = parallel.jit(lambda xs: parallel.sharded_map(lambda x: {"sum": x.sum()}, xs, chunk))(xs)
    np.testing.assert_array_equal(ys["sum"], xs.sum(1))


@pytest.mark.parametrize("count", [1, 5, 8])
def test_sharded_grad_weighs_every_item_once(count):
    xs = np.arange(1.0, count + 1)
    run = parallel.jit(lambda w, xs: parallel.sharded_grad(lambda w, x: (w**2 * x, x**2), w, xs))
    np.testing.assert_allclose(run(jnp.float32(3), xs), [6 * xs.mean(), (xs**2).mean()], rtol=1e-6)


def test_a_program_may_use_empty_arguments_and_constants():
    constant = np.zeros((0, 3), np.float32)

    def program(x, empty):
        def step(x, _):
            return x + jnp.sum(empty * x) + jnp.sum(constant * x) + 1, None

        return jax.lax.scan(step, x, length=3)[0], 2 * empty

    x, empty = parallel.jit(program)(1.0, constant)
    assert x == 4 and empty.shape == (0, 3)

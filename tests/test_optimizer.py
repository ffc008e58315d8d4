import jax
import jax.numpy as jnp
import numpy as np

from empjax.networks.optimizer import Trainable


def test_soap_solves_a_badly_conditioned_regression_that_adam_cannot():
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.normal(size=(8, 8)))[0]
    # The gradients' covariance spans the fourth power of these scales. Past 10^2.3, float32 loses
    # its smallest eigenvectors, and SOAP's error grows too: 0.04 at 10^2.5, and 0.28 at 10^3.
    inputs = random.normal(size=(2000, 32, 8)) * np.logspace(0, -2.3, 8) @ rotation
    truth = random.normal(size=(8, 3))

    def error(name):
        def step(weights, batch):
            x, rate = batch
            return weights.descend(
                jax.grad(lambda w: jnp.square(x @ (w - truth)).mean())(weights.params), rate
            ), None

        start = Trainable.create(jnp.zeros((8, 3)), name)
        return abs(
            jax.lax.scan(step, start, (inputs, np.linspace(0.02, 0, 2000)))[0].params - truth
        ).max()

    assert error("soap") < 0.01 and error("adam") > 0.3

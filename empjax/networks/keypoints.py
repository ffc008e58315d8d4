"""Reading an image as the positions of the things in it."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

FILTER_SIZE = 3


class Keypoints(nn.Module):
    """A spatial soft-arg-max over learned bands of colour, for any height, width and channels.

    Map k weighs each pixel by how near it is to a learned band, w_k · pixel = b_k, and gives the
    centre of that weight, in [−1, 1]². The bands start broad, at random places that are spread
    over the range of the pixels, so nothing is known of what the image shows.

    Attributes:
        maps: The number of keypoints. The output has twice as many entries.
        filters: The number of learned 3 × 3 convolutions whose outputs join the channels, so that
            a band can pick out a shape as well as a colour.
        sharpness: Of a band at the start, for pixels in [−1, 1].
    """

    maps: int
    filters: int = 0
    sharpness: float = 3.0

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        height, width, count = image.shape
        # Sums over short lists, with the pixels last, are 20 times faster on a CPU than `lax.conv`.
        channels = [image[..., channel] for channel in range(count)]
        if self.filters:
            channels += self._convolve(channels)
        bands = self.param("bands", self._start, count)
        distance = bands[-1, :, None] + sum(
            w[:, None] * x.reshape(1, -1) for w, x in zip(bands, channels, strict=False)
        )
        weights = (1 + distance**2 / 4) ** -1  # To the 8th power, nearly a Gaussian, and cheaper.
        rows, columns = np.meshgrid(
            np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij"
        )
        moments = weights**8 @ np.float32(
            np.stack([columns, rows, np.ones_like(rows)], -1).reshape(-1, 3)
        )
        return (moments[:, :2] / (moments[:, 2:] + 1e-12)).ravel()

    def _convolve(self, channels: list[jax.Array]) -> list[jax.Array]:
        height, width = channels[0].shape
        padded = [jnp.pad(x, FILTER_SIZE // 2) for x in channels]
        offsets = list(np.ndindex(FILTER_SIZE, FILTER_SIZE))
        taps = [x[i : i + height, j : j + width] for x in padded for i, j in offsets]
        kernel = self.param(
            "filters", nn.initializers.normal(1 / len(taps)), (len(taps), self.filters)
        )
        return [
            jnp.asarray(sum(w * tap for w, tap in zip(column, taps, strict=True)))
            for column in kernel.T
        ]

    def _start(self, key: jax.Array, channels: int) -> jax.Array:
        """Deals the maps out over the channels, and spreads each channel's over its range."""
        draws = jax.random.uniform(key, (channels + 1, self.maps), minval=-1)
        channel, count = np.arange(self.maps) % channels, -(-self.maps // channels)
        place = count - 1 - np.arange(self.maps)[::-1] // channels
        centres = (2 * place + 1 + draws[-1]) / count - 1
        directions = (np.arange(channels)[:, None] == channel) * jnp.sign(draws[:-1])
        return self.sharpness * jnp.vstack(
            [directions, jnp.zeros((self.filters, self.maps)), -centres * directions.sum(0)]
        )

"""The period of a simple pendulum at any amplitude, by integrating its motion."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

GRAVITY = 9.80665  # m/s²
STEPS = 2000


def period(length: float, degrees: ArrayLike) -> NDArray[np.float64]:
    """Returns the seconds of one full swing, for a length in metres and amplitudes below 180 degrees."""
    # With sin(angle / 2) = sin(amplitude / 2) sin(phase), the time per phase is smooth and periodic,
    # so the midpoint rule converges very fast.
    modulus = np.sin(np.radians(np.asarray(degrees, dtype=np.float64)) / 2)
    phase = (np.arange(STEPS) + 0.5) * np.pi / (2 * STEPS)
    slowness = 1 / np.sqrt(1 - np.multiply.outer(modulus, np.sin(phase)) ** 2)
    return np.asarray(2 * np.pi * np.sqrt(length / GRAVITY) * slowness.mean(axis=-1))

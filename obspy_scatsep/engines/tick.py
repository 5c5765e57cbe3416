"""The waveform that repeats every second, by a stack that is weighted by the noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

CELL = 10  # s; each cell measures every harmonic, and the noise beside it
_MEMORY = 3600.0  # s; the standard deviation of the stack's Gaussian window


class Harmonics(NamedTuple):
    """Complex amplitudes at 1, 2, 3... Hz of the differenced record, and their inverse variances."""

    values: NDArray  # (cell, harmonic)
    weights: NDArray

    def mean(self) -> "Harmonics":
        """Stack all cells into one."""
        total = self.weights.sum(axis=0, keepdims=True)
        return Harmonics((self.weights * self.values).sum(axis=0, keepdims=True) / total, total)


def measure(x: NDArray, rate: int) -> Harmonics:
    """Measure the harmonics in each whole cell of a record, with phases counted from its first sample."""
    size = CELL * rate
    changes = np.diff(x, prepend=x[0])
    spectra = fft.rfft(changes[: len(x) // size * size].reshape(-1, size)) / CELL
    lines = CELL * np.arange(1, rate // 2 + 1)
    beside = lines[:, None] + np.array([-4, -3, -2, -1, 1, 2, 3, 4])
    noise = (np.abs(spectra[:, np.minimum(beside, size - beside)]) ** 2).mean(axis=-1)
    # The mean over neighbouring cells steadies the weights; a transient still loses its own.
    noise = np.maximum(noise / 2, ndimage.median_filter(noise, (9, 1), mode="mirror"))
    return Harmonics(spectra[:, lines], 1 / (noise + 1e-12 * noise.mean() + 1e-300))


def stack(cells: Harmonics) -> NDArray:
    """Give each cell's slowly changing amplitudes. A line that is lost in the noise fades out."""
    reach = min(len(cells.values), int(4 * _MEMORY / CELL))
    window = signal.windows.gaussian(2 * reach + 1, _MEMORY / CELL)[:, None]
    total, weight = (signal.fftconvolve(a, window, "same", axes=0) for a in (cells.weights * cells.values, cells.weights))
    weight = np.maximum(weight, 1e-12 * weight.max(axis=0))
    amplitudes = total / weight
    return amplitudes * np.clip(1 - 1 / (np.abs(amplitudes) ** 2 * weight + 1e-30), 0, 1)


def aligned(reference: NDArray, cells: Harmonics) -> NDArray | None:
    """Shift known amplitudes in time to match a short record, if that shows where they belong."""
    (values,), (weights,) = cells.mean()
    delays = np.arange(0, 1, 1 / (64 * len(values)))
    shifted = reference * np.exp(-2j * np.pi * delays[:, None] * np.arange(1, len(values) + 1))
    match, energy = (shifted.conj() * values).real @ weights, np.abs(reference) ** 2 @ weights
    return shifted[None, match.argmax()] if energy > 12 and match.max() > energy / 2 else None


def waveform(amplitudes: NDArray, rate: int, length: int) -> NDArray:
    """Give `length` samples of the tick that (cell, harmonic) amplitudes describe."""
    difference = 1 - np.exp(-2j * np.pi * np.arange(1, rate // 2 + 1) / rate)
    periods = fft.irfft(np.pad(amplitudes / difference, ((0, 0), (1, 0))), rate)
    cell = np.minimum(np.arange(-(-length // rate)) // CELL, len(periods) - 1)
    return periods[cell].ravel()[:length]

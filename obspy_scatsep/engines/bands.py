"""Cross-spectral matrices of noise, averaged in bands that widen with frequency."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy import fft

TOP = 0.85  # of the Nyquist frequency; above it an anti-alias filter leaves only rounding noise


class Bands:
    """Overlapping bands over the spectrum of an `n`-sample window, whose weights add up to one.

    Attributes
    ----------
    weights : (band, bin)
        Each band's share of each of the lowest `size` frequency bins.
    bins : (band,)
        How many bins a band holds.
    centres : (band,)
        In cycles per sample.
    """

    def __init__(self, n: int, narrowest: int = 3, ratio: float = 1.25) -> None:
        self.size = int(TOP * n / 2)
        centres = [min(narrowest - 1, self.size - 2)]
        while (following := max(centres[-1] + narrowest, round(centres[-1] * ratio))) * 1.1 < self.size:
            centres.append(following)
        centres.append(self.size - 1)
        position = np.interp(np.arange(self.size), centres, np.arange(len(centres)))
        distance = np.abs(position - np.arange(len(centres))[:, None])
        self.weights = np.where(distance < 1, np.cos(np.pi / 2 * distance) ** 2, 0)
        self.weights[:, 0] = 0
        self.bins = self.weights.sum(axis=1)
        self.centres = np.array(centres) / n
        self._lay_out_tiles()

    def _lay_out_tiles(self) -> None:
        supports = [np.flatnonzero(row) for row in self.weights]
        self.tile_counts = np.array([max(8, 2 ** int(np.ceil(np.log2(len(s))))) for s in supports])
        self.tile_band = np.repeat(np.arange(len(supports)), self.tile_counts)
        self._tile_bin = np.concatenate(
            [np.pad(s, (0, count - len(s))) for s, count in zip(supports, self.tile_counts, strict=True)]
        )
        self._tile_gain = np.sqrt(self.weights[self.tile_band, self._tile_bin])
        self.tile_time = np.concatenate([np.arange(count) / count for count in self.tile_counts])
        self._runs = [(count, count * len(list(run))) for count, run in groupby(self.tile_counts)]

    def covariance(self, spectra: NDArray) -> NDArray:
        """Average (..., component, bin) spectra into (..., band, component, component) matrices."""
        by_bin = np.ascontiguousarray(np.swapaxes(spectra[..., : self.size], -1, -2))
        outer = by_bin[..., :, None] * by_bin[..., None, :].conj()
        flat = outer.reshape(*outer.shape[:-2], -1).view(float)
        means = (self.weights @ flat).view(complex) / self.bins[:, None]
        return means.reshape(*means.shape[:-1], *outer.shape[-2:])

    def spread(self, matrices: NDArray) -> NDArray:
        """Interpolate (band, component, component) matrices to (component, component, bin)."""
        flat = np.ascontiguousarray(matrices).reshape(len(matrices), -1).view(float)
        return (self.weights.T @ flat).view(complex).T.reshape(*matrices.shape[1:], -1)

    def tiles(self, spectra: NDArray) -> NDArray:
        """Spread (..., bin) spectra over time within each band. The energy is kept."""
        tiles = spectra[..., self._tile_bin] * self._tile_gain
        start = 0
        for count, total in self._runs:
            run = tiles[..., start : start + total]
            run[...] = fft.ifft(run.reshape(*run.shape[:-1], -1, count), norm="ortho").reshape(run.shape)
            start += total
        return tiles


def regularised(covariance: NDArray) -> NDArray:
    """Make covariances invertible even where components are copies of one another."""
    size = covariance.shape[-1]
    level = np.einsum("...ii", covariance).real[..., None, None]
    return covariance + (1e-9 * level + 1e-60) * np.eye(size)


def robust_mean(covariances: NDArray) -> NDArray:
    """Average (window, band, component, component) matrices, discounting windows with transients."""
    size = np.einsum("wbii->wb", covariances).real
    for remaining in (2, 1, 0):
        ordered = np.sort(size, axis=0)
        limit = 2 * ordered[(len(size) - 1) // 2] + 1e-300
        weight = limit / np.maximum(size, limit)
        mean = regularised(np.einsum("wb,wbij->bij", weight, covariances) / len(size))
        if remaining:
            size = np.einsum("bij,wbji->wb", np.linalg.inv(mean), covariances).real
    return mean


def matrix_power(covariance: NDArray, exponent: float) -> NDArray:
    """Raise Hermitian matrices to a power."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * values[..., None, :] ** exponent) @ np.swapaxes(vectors, -1, -2).conj()

"""A matched filter for steps in acceleration, whitened by the surrounding noise."""

import numpy as np
from scipy import fft, ndimage

from .template import ramp
from .window import Record

THRESHOLD = 6.0  # standard deviations


def candidates(record: Record, low: int, high: int) -> list[tuple[float, int]]:
    """Give the significance and the sample of each peak of the matched filter in [low, high)."""
    t, quarter = record.template, record.hop // 2
    starts = record.grid(low - quarter, high + quarter)
    shapes = np.array([ramp(t.s, 0), ramp(t.s, 2)])
    scores = np.zeros((len(starts), record.hop))
    for score, start in zip(scores, starts, strict=True):
        first, last = record.flat_part(start)
        if last - first < t.n // 8:
            continue
        precision = 2 * t.bands.spread(np.linalg.inv(record.background(start + record.hop)))
        matched = t.step.conj() * (precision * record.spectrum(start)).sum(axis=1)
        outputs = t.n / 2 * fft.irfft(shapes.conj()[:, None] * matched, t.n)[..., quarter:-quarter]
        grams = ((t.pairs * precision).real @ np.abs(shapes.T) ** 2).transpose(2, 0, 1)
        score[:] = ((np.linalg.inv(grams) @ outputs) * outputs).sum(axis=1).max(axis=0)
    flat = scores.ravel()
    peaks = np.flatnonzero((flat > THRESHOLD**2) & (flat == ndimage.maximum_filter1d(flat, int(t.duration / 2 * t.rate))))
    samples = starts[0] + quarter + peaks
    return [(float(np.sqrt(flat[p])), int(i)) for p, i in zip(peaks, samples, strict=True) if low <= i < high]

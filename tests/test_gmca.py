import numpy as np
import pytest
from helpers import bandpass, decibels, layout_of, like, samples
from scipy import ndimage, signal

import obspy_scatsep as scs
from obspy_scatsep.engines.gmca import IAE, gmca, sgmca, starlet


def line(centre):
    spectrum = np.exp(-((np.arange(40) - centre) ** 2) / 20)
    return spectrum / np.linalg.norm(spectrum)


@pytest.fixture(scope="module")
def lines():
    return IAE([line(10), line(30)]).fit([line(c) for c in np.linspace(10, 30, 15)], steps=1000)


def angles(found, true):
    return np.arccos((true.T @ found).max(axis=1).clip(max=1))


@pytest.mark.parametrize("ndim", [1, 2])
def test_starlet_is_the_b_spline_with_holes(ndim):
    x = np.random.default_rng(0).normal(size=(2, 30, 31))
    parts, smooth = starlet(x, 2, ndim).numpy(), x
    for kernel in (np.array([1, 4, 6, 4, 1]), np.array([1, 0, 4, 0, 6, 0, 4, 0, 1])):
        for axis in range(-ndim, 0):
            smooth = ndimage.convolve1d(smooth, kernel / 16, axis, mode="mirror")
    np.testing.assert_allclose(parts[-1], smooth, atol=1e-12)
    np.testing.assert_allclose(parts.sum(axis=0), x, atol=1e-12)


def test_the_iae_interpolates_and_denoises(lines, tmp_path):
    noisy = 5 * line(17.7) + np.random.default_rng(0).normal(size=40) * 0.1
    assert np.linalg.norm(lines.project(noisy) - 5 * line(17.7)) < 0.5 * np.linalg.norm(noisy - 5 * line(17.7))
    np.testing.assert_allclose(lines.project(line(22.1)), line(22.1), atol=0.01)
    np.testing.assert_allclose(lines.decode([0, 1]), line(30), atol=0.01)
    lines.save(tmp_path / "iae")
    assert np.array_equal(IAE.load(tmp_path / "iae").project(noisy), lines.project(noisy))


def test_gmca_separates_sparse_sources():
    rng, spectra = np.random.default_rng(0), np.c_[line(14), line(20), line(27)]
    sources = rng.exponential(size=(3, 4000)) * (rng.random((3, 4000)) < 0.02)
    found = gmca(spectra @ sources + 1e-3 * rng.normal(size=(40, 4000)), 3)
    assert angles(found.spectra, spectra).max() < 0.02
    assert decibels(spectra @ sources, found.spectra @ found.sources - spectra @ sources) > 30


def test_models_separate_correlated_sources_that_gmca_mixes(lines):
    rng, spectra = np.random.default_rng(0), np.c_[line(16), line(20), np.linspace(1, 0, 40) ** 3]
    spectra /= np.linalg.norm(spectra, axis=0)
    sources = rng.exponential(size=(3, 50, 50)) ** 3
    sources[1] += sources[0]
    data = np.tensordot(spectra, sources, 1) + 0.01 * rng.normal(size=(40, 50, 50))
    found = sgmca(data, [lines, lines, None])
    assert angles(found.spectra, spectra)[:2].max() < 0.02 < 0.1 < angles(gmca(data, 3).spectra, spectra).max()
    assert found.sources.shape == sources.shape and angles(found.spectra[:, 2:], spectra[:, 2:]) < 0.1


def test_errors_say_what_is_wrong(lines):
    for call, message in [
        (lambda: gmca(np.ones((3, 50)), 4), "4 sources .* 3 channels"),
        (lambda: gmca(np.full((3, 50), np.nan), 2), "not finite"),
        (lambda: sgmca(np.ones((30, 50)), [lines]), "40 channels, but the data have 30"),
        (lambda: lines.project(np.ones(7)), "40 channels, but the spectra have 7"),
        (lambda: IAE(2).fit(-np.ones((4, 9))), "negative"),
        (lambda: IAE(5).fit(np.ones((4, 9))), "5 anchors"),
        (lambda: IAE().project(np.ones(4)), "not trained"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


class TestUnmix:
    @pytest.fixture
    def mode(self, example):
        rng, t = np.random.default_rng(0), example[0].times()
        narrow = signal.lfilter([1], [1, -0.985], rng.normal(size=(3, len(t), 2)) @ [1, 1j])
        return 12 * (narrow * np.exp(2j * np.pi * (5 * t + 0.15 * t**2 / 3600))).real

    def test_a_sliding_mode_without_the_quake(self, example, parts, mode):
        quake = 5 * samples(parts["quake"])
        stream = like(example, samples(parts["background"]) + mode + quake)
        sources = scs.unmix(stream)
        assert list(sources) == ["modes", "wind", "resonance", "background"] and layout_of(
            sources["wind"]
        ) == layout_of(stream)
        np.testing.assert_allclose(sum(map(samples, sources.values())), samples(stream), atol=1e-8)
        error = samples(sources["modes"]) - mode
        x = samples(stream)
        notched = [x - signal.filtfilt(*signal.iirnotch(5.3, 5.3 / width, 20), x) for width in (0.2, 0.4, 0.8, 1.6)]
        assert decibels(mode, error) > max(decibels(mode, part - mode) for part in notched)
        assert np.sum(error * quake) < 0.01 * np.sum(quake**2)
        assert 5 < sources.spectra.modes.idxmax()[1] < 5.6 and len(sources.plot().axes) == 8

    def test_the_winds_activation_follows_the_gusts(self, example, parts):
        power = scs.unmix(example, 3).activations.wind.to_numpy()[700:1150]
        gusts = (bandpass(samples(parts["wind"]), 1, 8) ** 2).mean(axis=0)
        assert np.corrcoef(np.log(power + 1), np.log(ndimage.uniform_filter1d(gusts, 300)[::128][700:1150]))[0, 1] > 0.9

    def test_a_taught_source_and_a_free_one(self, short, parts):
        hum = (
            bandpass(np.random.default_rng(0).normal(size=(3, 24000)), 5, 7) * 150 * (np.arange(24000) // 3000 % 3 == 1)
        )
        stream, start = like(short, samples(parts["background"])[:, :24000] + hum), short[0].stats.starttime
        sources = scs.unmix(stream, 6, examples={"pump": stream.slice(start + 155, start + 295)})
        assert list(sources) == ["pump", "modes", "wind", "resonance", "source 1", "background"]
        assert decibels(hum, samples(sources["pump"]) - hum) > 7
        with pytest.raises(ValueError, match="n_sources must be from 2"):
            scs.unmix(stream, 10**6)

import numpy as np
import pytest
import torch
from literal import Literal, filters

from obspy_scatsep.engines.lbfgs import minimise
from obspy_scatsep.engines.scattering import coefficients
from obspy_scatsep.engines.scattering.objective import Objective
from obspy_scatsep.engines.scattering.pyramid import MARGIN, pyramid
from obspy_scatsep.engines.scattering.transform import Scattering
from obspy_scatsep.engines.scattering.wavelets import filter_bank


def lively(n, seed=0):
    """Skewed, intermittent and one-sided in time, so that no coefficient vanishes."""
    rng = np.random.default_rng(seed)
    return np.convolve(rng.exponential(size=n) ** 2, np.exp(-np.arange(40) / 6), "same") + rng.normal(size=n)


def in_order(named, octaves):
    return np.array([named[c.name] for c in coefficients.table(octaves) if c.name in named])


def family(octaves, *names):
    return torch.tensor([c.family in names for c in coefficients.table(octaves)])


def exact(window, octaves=None):
    return Scattering(window, octaves, dtype=torch.float64, oversampling=12)


def test_table_has_the_four_families():
    assert [int(family(8, name).sum()) for name in ("sparsity", "power", "phase", "envelope")] == [8, 9, 36, 120]
    assert len(set(coefficients.real_names(8))) == len(coefficients.real_names(8))


def test_wavelets_match_their_definition_and_conserve_energy():
    bank = filter_bank(512, 6)
    np.testing.assert_allclose(bank, [f[:257] for f in filters(512, 6).values()], atol=1e-4)
    np.testing.assert_allclose((bank**2).sum(axis=0)[:100], 1, atol=1e-4)
    assert (bank**2).sum(axis=0)[-1] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("window", [1024, 1000, 333])
def test_transform_is_the_literal_one(window):
    x, octaves = lively(window), Scattering(window).octaves
    expected = in_order(Literal(x, octaves).psi(), octaves)
    np.testing.assert_allclose(exact(window)(torch.tensor(x)), expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(Scattering(window)(torch.tensor(x).float()), expected, rtol=0.01, atol=0.003)


def test_cross_covariance_is_the_literal_one():
    x, y = lively(512), lively(512, 1)
    expected = in_order(Literal(x, 7).cross(Literal(y, 7)), 7)
    np.testing.assert_allclose(exact(512).cross(torch.tensor(x), torch.tensor(y)), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("block", [256, 250])
def test_pyramid_is_the_literal_one_across_chunks(block):
    x, spans = lively(block * 90) + 1e4, [1, 3, 16]
    psi = pyramid(torch.tensor(x)[None], block, spans)[0]
    octaves = Scattering(block).octaves
    literal = Literal(x, octaves)
    for step in (20, 55, 56, 60, 80):
        for k, span in enumerate(spans):
            stop = (MARGIN + step + 1) * block
            expected = in_order(literal.psi(slice(stop - span * block, stop)), octaves)
            np.testing.assert_allclose(psi[step, k], expected, rtol=0.02, atol=0.006)
    assert psi[14, 2].isnan().all() and not psi[15].isnan().any()


def test_a_huge_pulse_leaves_later_windows_alone():
    x = torch.tensor(lively(1024 * 60) * 10)[None]
    struck = x.clone()
    struck[0, 9000:9200] += 4e6 * torch.hann_window(200)
    before, after = (pyramid(signal, 1024, [1, 4])[0, 20:] for signal in (x, struck))
    np.testing.assert_allclose(after, before, rtol=0.03, atol=0.01)


def test_only_the_power_changes_with_amplitude():
    x, scattering = torch.tensor(lively(1024)).float(), Scattering(1024)
    for gain in (1e-9, 1e6):
        expected = torch.where(family(8, "power"), gain**2, 1) * scattering(x)
        np.testing.assert_allclose(scattering(gain * x), expected, rtol=5e-3, atol=1e-30 if gain < 1 else 1e-5)


class TestPropositions:
    scattering = Scattering(2**14, 5)

    def mean(self, x):
        return self.scattering(torch.tensor(x).float()).mean(dim=0)

    def test_gaussian(self):
        psi = self.mean(np.random.default_rng(0).normal(size=(30, 2**14)))
        apart = torch.tensor([c.is_complex and c.bands[0] - c.bands[1] > 1 for c in coefficients.table(5)])
        np.testing.assert_allclose(psi[family(5, "sparsity")].real, np.pi / 4, atol=0.02)
        assert psi[apart].abs().max() < 0.003

    def test_sign_invariance_and_time_reversal(self):
        rng = np.random.default_rng(0)
        spikes = (rng.random((60, 2**14)) < 0.01) * 1.0
        signs, decay = rng.choice([-1, 1], spikes.shape), np.exp(-np.arange(30) / 4)

        def shaped(x, shape):
            return self.mean(np.array([np.convolve(row, shape, "same") for row in x]))

        one_sided, phase = shaped(spikes, decay), family(5, "phase")
        assert one_sided[phase].abs().max() > 0.2 > 0.015 > shaped(spikes * signs, decay)[phase].abs().max()
        assert one_sided.imag.abs().max() > 0.05 > 0.004 > shaped(spikes, np.r_[decay[:0:-1], decay]).imag.abs().max()

    def test_independent_signals_have_no_cross_covariance(self):
        x, y = (torch.tensor(np.array([lively(2**14, seed + i) for i in range(30)])).float() for seed in (0, 100))
        assert (
            self.scattering.cross(x, y).mean(dim=0).abs().max()
            < 0.01 * self.scattering.cross(x, x).mean(dim=0).abs().max()
        )


@pytest.mark.parametrize("window", [64, 75])
def test_gradients(window):
    generator, scattering = torch.Generator().manual_seed(0), Scattering(window, dtype=torch.float64)
    x, s, *snippets = torch.randn(6, 2, window, dtype=torch.float64, generator=generator)
    assert torch.autograd.gradcheck(lambda v: torch.view_as_real(scattering(v)), x[0].clone().requires_grad_())
    assert torch.autograd.gradcheck(Objective(scattering, x, torch.stack(snippets, dim=1)), s.requires_grad_())


def test_silence_has_finite_gradients():
    x = torch.zeros(2, 256, requires_grad=True)
    psi = Scattering(256)(x)
    (psi.real + psi.imag).sum().backward()
    assert not psi.any() and x.grad.isfinite().all()


def test_objective_is_equation_10():
    scattering, rows = exact(256), torch.tensor(np.array([lively(256, seed) for seed in range(7)]))
    x, s1, snippets = rows[0], rows[1], rows[2:]

    def psi(v):
        return scattering.moments(scattering.rows(*scattering.first_layer(v)))

    def term(difference, spread):
        return (difference.abs().square() / spread.var(dim=0)).mean()

    prior = term(psi(s1) - psi(snippets), psi(snippets))
    data = term(psi(x - s1 + snippets) - psi(x), psi(x + snippets))
    cross = term(*(torch.stack([scattering.cross(s, other) for s in snippets]) for other in (x - s1, x)))
    found = Objective(scattering, x[None], snippets[None]).terms(s1[None])
    np.testing.assert_allclose(torch.cat(found), [prior, data, cross], rtol=1e-3)


def test_taming_is_undone():
    psi = Scattering(1024)(torch.tensor(lively(1024)).float())
    np.testing.assert_allclose(coefficients.untamed(coefficients.tamed(psi, 8), 8), psi, rtol=1e-4, atol=1e-6)


def test_lbfgs_solves_each_problem_by_itself():
    scales = torch.tensor([1.0, 1e4, 1e-3], dtype=torch.float64)

    def rosenbrock(x):
        return scales[: len(x)] * ((1 - x[:, 0]) ** 2 + 100 * (x[:, 1] - x[:, 0] ** 2) ** 2)

    start = torch.tensor([[-1.2, 1], [2, 2], [0, 0]], dtype=torch.float64)
    np.testing.assert_allclose(minimise(rosenbrock, start, 150), 1, atol=1e-3)
    np.testing.assert_allclose(minimise(rosenbrock, start, 9)[0], minimise(rosenbrock, start[:1], 9)[0])


def test_the_kernels_stay_on_their_device():
    """A meta tensor has no values, so reading one on the host, or mixing in a CPU tensor, would fail."""
    x = torch.empty(2, 9, 1024, device="meta")
    objective = Objective(Scattering(1024, device="meta"), x[:, 0], x[:, 1:])
    assert minimise(objective, x[:, 0], 2).is_meta
    assert pyramid(x.double().flatten(1).repeat(1, 9), 1024, [1, 4]).shape == (2, 73, 2, 173)

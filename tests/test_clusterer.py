import numpy as np
import obspy
import pandas as pd
import pytest
import torch
from helpers import decibels, like, onsets, real_day, samples

import obspy_scatsep as scs
from obspy_scatsep.engines.fvae import training
from obspy_scatsep.engines.fvae.network import FVAE, Preset

SMALL = {"n_clusters": [4, 3], "scales": [51.2, 204.8], "epochs": 3}


@pytest.fixture(scope="module")
def trained(_example):
    return scs.Clusterer(**SMALL).fit([_example])


def weights(clusterer):
    return torch.cat([value.flatten().double() for value in clusterer._trained.model.state_dict().values()])


class TestTraining:
    def test_it_tells_calm_from_wind_and_finds_the_glitches(self, trained, example):
        labels = trained.label(example)
        table, glitches = (
            labels.where(scale=51.2).to_dataframe(),
            [t.timestamp + 3 for t in onsets(scs.find_glitches(example))],
        )
        struck = table.cluster[((np.array(glitches) - example[0].stats.starttime.timestamp) // 51.2).astype(int)]
        clusters = trained.clusters().query("scale == 51.2")
        assert (~clusters.quiet[struck]).mean() > 0.7 and clusters.level_db.is_monotonic_increasing
        assert (labels[1].data[:18] == 0).mean() > 0.7 and 0 not in labels[1].data[25:]
        assert trained.history_.training.iloc[-1] < trained.history_.training.iloc[0]

    def test_a_seed_repeats_a_run(self, trained, example):
        state = torch.get_rng_state()
        assert torch.equal(weights(scs.Clusterer(**SMALL).fit(example)), weights(trained))
        assert not torch.equal(weights(scs.Clusterer(**SMALL, seed=1).fit(example)), weights(trained))
        assert torch.equal(state, torch.get_rng_state())

    def test_an_interrupted_run_resumes(self, trained, example, tmp_path, monkeypatch):
        epoch, run, files = (
            training.Trainer.epoch,
            [],
            {"cache": tmp_path / "cache", "checkpoint": tmp_path / "checkpoint"},
        )

        def interrupted(self):
            run.append(len(self.losses))
            if run == [0, 1, 2]:
                raise KeyboardInterrupt
            epoch(self)

        monkeypatch.setattr(training.Trainer, "epoch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            scs.Clusterer(**SMALL).fit(example, **files)
        assert torch.equal(weights(scs.Clusterer(**SMALL).fit(iter([example]), **files)), weights(trained)) and run == [
            0,
            1,
            2,
            2,
        ]
        other = scs.example_stream(1)
        assert torch.equal(
            weights(scs.Clusterer(**SMALL).fit(other, **files)), weights(scs.Clusterer(**SMALL).fit(other))
        )

    def test_validation_shares_no_sample_with_training(self):
        ends = np.random.default_rng(0).permutation(1000)
        train, validation = training.split_by_time(ends, 64)
        assert ends[train].max() < ends[validation].min() - 63 and len(validation) == 36

    def test_the_papers_preset(self, example):
        clusterer = scs.Clusterer(3, scales=51.2, preset="paper", epochs=2).fit(example[0])
        assert (
            clusterer._trained.model.network.factors[0].centres.shape == (3, 32)
            and len(clusterer.label(example[0])[0]) == 144
        )

    def test_the_loss_is_equation_9(self):
        torch.manual_seed(0)
        factor = FVAE(5, [3], Preset(8, 2, 1, 3, None, 1, 1, 1)).eval().factors[0]
        factor.log_variances.data.normal_()
        u, normal = torch.randn(4, 5), torch.distributions.Normal
        q = factor.encode(u, u)
        pi, prior = q.log_pi.exp(), normal(factor.centres, (factor.log_variances / 2).exp())
        mixture = (
            pi * torch.distributions.kl_divergence(normal(q.mean, (q.log_variance / 2).exp()), prior).sum(dim=2)
        ).sum(dim=1)
        # A new decoder gives a standard normal, whatever z is drawn.
        reconstruction = -normal(0, 1).log_prob(u).sum(dim=1) - 2.5 * np.log(2 * np.pi)
        torch.testing.assert_close(factor.loss(q, u, 1.0), reconstruction + (pi * (3 * pi).log()).sum(dim=1) + mixture)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"n_clusters": 10**6}, "2 to 100"),
            ({"n_clusters": [3, 3]}, "one for each"),
            ({"scales": [3e7]}, "window lasts"),
            ({"scales": [50, 120]}, "multiple"),
            ({"scales": [51.23]}, "whole number"),
            ({}, "too short: 1177.6 s.*need"),
            ({"preset": "big"}, "preset"),
        ],
    )
    def test_bad_requests(self, short, options, message):
        with pytest.raises(ValueError, match=message):
            scs.Clusterer(**options).fit(short)

    def test_the_earth_day(self, data):
        stream = obspy.read(data / "other/earth_IU.DWPF.BHZ.mseed")
        labels = scs.Clusterer(epochs=5).fit(stream).label(stream, hop=51.2)
        shares = labels.to_dataframe().groupby("scale").cluster.value_counts(normalize=True)
        assert (
            np.exp(-(shares * np.log(shares)).groupby("scale").sum()) > 6
        ).all() and "sol" not in labels.to_dataframe()
        assert labels.count_by_hour(longitude=-81.4).columns.name == "local solar time"
        assert "2018-12-03" in [t.get_text() for t in labels.plot_map().axes[0].get_yticklabels()]

    def test_an_odd_sampling_rate(self, data):
        stream = obspy.read(data / "other/apollo12_MHZ.mseed")
        labels = scs.Clusterer(4, epochs=2).fit(stream).label(stream)
        assert len(labels) == 4 and len(labels[0]) >= len(stream[0]) // 256 - 1


class TestLabelling:
    def test_windows_lie_on_the_grid_and_agree_with_a_longer_record(self, pretrained, example):
        start = example[0].stats.starttime
        whole, part = (
            pretrained.label(s).to_dataframe() for s in (example, example.slice(start + 111.1, start + 7000))
        )
        seconds = (part.starttime - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / part.scale
        np.testing.assert_allclose(seconds, seconds.round(), atol=1e-5, rtol=0)
        inner = part[
            part.endtime.map(pd.Timestamp.timestamp).between(
                start.timestamp + 111.1 + 3276.8 + 204.8, start.timestamp + 7000 - 204.8
            )
        ]
        both = inner.merge(whole, on=["scale", "starttime"])
        assert len(both) == len(inner) > 70 and (both.cluster_x == both.cluster_y).all()
        np.testing.assert_allclose(both.probability_x, both.probability_y, atol=2e-3)

    @pytest.mark.parametrize("offset", [0, 17.3])
    def test_one_window(self, pretrained, example, offset):
        start = example[0].stats.starttime + 256 + offset
        assert pretrained.label(example.slice(start, start + 51.15)).to_dataframe().name.tolist() == ["glitch"]

    def test_a_finer_hop_and_annotations(self, pretrained, short):
        coarse, fine, chances = (
            pretrained.label(short),
            pretrained.label(short, hop=12.8),
            pretrained.annotate(short, hop=12.8),
        )
        assert np.array_equal(fine[0].data[::4], coarse[0].data) and {t.stats.delta for t in fine} == {12.8}
        np.testing.assert_allclose(samples(chances.select(channel="A*")).sum(axis=0), 1, atol=1e-5)
        assert np.array_equal(samples(chances.select(channel="B*")).argmax(axis=0), fine[1].data)

    def test_unlike_anything_is_novel(self, pretrained, short):
        tone = like(short, samples(short) + 3e4 * np.sin(np.arange(24000) * 0.2))
        assert pretrained.label(tone).to_dataframe().novel.all()
        assert pretrained.label(short).where(scale=51.2).to_dataframe().novel.mean() < 0.2

    def test_other_data_name_both_sides(self, pretrained, short):
        for stream, found in (
            (short[:2], "components UV "),
            (short.copy().decimate(2), "10 Hz"),
            (like(short, samples(short) * 1e-11), "physical units"),
        ):
            with pytest.raises(ValueError, match=f"has .*{found}.*model is for components UVW at 20 Hz in counts"):
                pretrained.label(stream)
        with pytest.raises(ValueError, match="not trained"):
            scs.Clusterer().label(short)

    def test_save_load_and_rename(self, example, tmp_path):
        clusterer = scs.Clusterer.pretrained().rename({"glitch": "007", 0: "calm"})
        clusterer.save(tmp_path / "model")
        labels = scs.Clusterer.load(tmp_path / "model").label(example)
        assert labels == clusterer.label(example) and len(labels.where(name="007").to_dataframe()) >= 10
        with pytest.raises(ValueError, match="no cluster 'glitch'"):
            clusterer.prior(example, cluster="glitch")

    def test_the_pretrained_glitch_cluster_on_a_day_it_never_saw(self, pretrained, data):
        raw = real_day(data, 208).slice(obspy.UTCDateTime("2019-07-27T11:20"))
        before, after = (len(pretrained.label(s).where(name="glitch").to_dataframe()) for s in (raw, scs.deglitch(raw)))
        assert before > 30 and after < before / 2


class TestPriors:
    def test_quiet_has_every_level_and_no_glitch(self, pretrained, example, parts):
        snippets = pretrained.prior(example).snippets
        levels = np.diff(snippets).std(axis=(1, 2))
        assert levels.max() > 5 * levels.min() and np.ptp(snippets[levels < 1.5 * levels.min()], axis=2).max() < 1500

    @pytest.mark.parametrize(("scale", "cluster"), [(51.2, 0), (51.2, 4), (51.2, 8), (204.8, 7)])
    def test_synthesised_snippets_fall_in_their_cluster(self, pretrained, example, scale, cluster):
        prior, found = pretrained.prior(scale=scale, cluster=cluster, size=6), []
        for snippet in prior.snippets:
            table = pretrained.label(like(example, np.tile(snippet, 3))).where(scale=scale).to_dataframe()
            found.append(table.cluster[1])
        assert prior.scale == scale and np.mean(np.array(found) == cluster) > 0.6

    def test_a_sampled_prior_separates(self, pretrained, parts):
        quiet = parts["background"].slice(endtime=parts["background"][0].stats.starttime + 99.95)
        added = scs.synthetic.glitch(45, [5e-8, -5e-8, 5e-8], 2000)
        foreground = scs.separate(like(quiet, samples(quiet) + added), pretrained.prior(cluster=[0, 1], size=12))[1]
        assert decibels(added, samples(foreground) - added) > 12

    def test_samples_are_named_like_features(self, pretrained, short):
        drawn = pretrained.sample(cluster="glitch", size=5)
        assert list(drawn) == list(scs.features(short))[7:] and drawn.sparsity_6.min() < 0.5 and len(drawn) == 15

    def test_suggestions_share_the_hours_and_lack_the_source(self, pretrained, data):
        ranked = pretrained.suggest_priors(real_day(data, 174), scale=204.8, cluster="glitches")
        assert ranked.name[0] == "quiet" and ranked.set_index("name").score["glitch"] < 0.01 * ranked.score[0]


def test_figures(pretrained, example):
    labels = pretrained.label(example)
    figures = {
        7: labels.plot(example), 6: pretrained.plot_covariances(), 4: pretrained.plot_latent(example),
        36: pretrained.plot_waveforms(example), 1: pretrained.plot_training(),
    }  # fmt: skip
    for panels, figure in figures.items():
        figure.canvas.draw()
        assert len(figure.axes) == panels and any(axes.has_data() for axes in figure.axes)
    assert sum(bar.get_height() for axes in labels.plot_hours().axes for bar in axes.patches) == len(
        labels.to_dataframe()
    )
    assert labels.plot_map().axes[0].get_ylabel() == "sol"

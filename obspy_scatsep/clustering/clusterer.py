"""The estimator that users train, load and label with."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from obspy import Stream, Trace

from ..engines.device import Device, choose
from ..engines.fvae.descriptors import loudness
from ..engines.fvae.model import Model
from ..engines.fvae.network import PRESETS, Preset
from ..engines.scattering import coefficients
from ..engines.scattering.synthesis import synthesise
from ..io.files import FilePath, load_arrays, save_arrays
from ..prior import FEWEST, Prior
from ..progress import progress
from ..waveforms import Block, Layout, Waveforms
from .labels import Labels, series
from .sensor import Sensor
from .windows import Grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Clusters = int | str | Sequence[int | str]
_MOST_CLUSTERS, _MOST_SCALES, _MOST_SNIPPETS = 100, 8, 2000


class NotTrainedError(ValueError, AttributeError):
    """A model was used before it was trained."""


class _Judged(NamedTuple):
    """Windows of one scale in one block."""

    scale: int
    block: Block
    starts: NDArray  # ns
    stops: NDArray  # samples of the block
    probabilities: NDArray
    novel: NDArray
    latent: NDArray
    transience: NDArray


class Clusterer:
    """Groups time windows by their scattering covariances, at several time scales at once.

    Parameters
    ----------
    n_clusters
        For every scale, or one number for each.
    scales
        Window lengths in seconds, each a multiple of the first. By default 51.2, 204.8, 819.2 and 3276.8.
    preset
        ``"default"`` trains on a laptop. ``"paper"`` is the size and recipe of Siahkoohi et al., for a GPU.
    epochs
        In place of the preset's.
    seed
        The same seed, data and machine give the same model.
    device
        ``"cpu"`` or ``"cuda"``; by default a GPU if there is one.

    Attributes
    ----------
    scales_, sampling_rate_, components_, units_
        What the trained model is for.
    history_ : pandas.DataFrame
        The training and validation loss of each epoch.

    Examples
    --------
    >>> labels = scs.Clusterer.pretrained().label(scs.example_stream())
    >>> len(labels.where(scale=51.2).to_dataframe())
    144
    """

    def __init__(
        self,
        n_clusters: int | Sequence[int] = 9,
        *,
        scales: float | Sequence[float] | None = None,
        preset: str = "default",
        epochs: int | None = None,
        seed: int = 0,
        device: Device = None,
    ) -> None:
        self.scales = None if scales is None else tuple(float(scale) for scale in np.atleast_1d(scales))
        count, wanted = 4 if self.scales is None else len(self.scales), np.asarray(n_clusters)
        if not 1 <= count <= _MOST_SCALES or (wanted.ndim and len(wanted) != count):
            raise ValueError(f"Give 1 to {_MOST_SCALES} scales, and one n_clusters or one for each of the {count}.")
        if wanted.dtype.kind not in "iu" or wanted.min() < 2 or wanted.max() > _MOST_CLUSTERS:
            raise ValueError(f"n_clusters must be whole numbers from 2 to {_MOST_CLUSTERS}, not {n_clusters}.")
        if preset not in PRESETS or (epochs is not None and epochs < 1):
            raise ValueError(f"Give a preset from {list(PRESETS)}, and at least one epoch.")
        self.n_clusters: list[int] = np.broadcast_to(wanted, count).tolist()
        self.seed, self.device = seed, choose(device)
        self._preset = replace(PRESETS[preset], epochs=epochs or PRESETS[preset].epochs)

    def __repr__(self) -> str:
        if not hasattr(self, "_model"):
            return f"Clusterer(n_clusters={self.n_clusters}, not trained)"
        return f"Clusterer({self.n_clusters} clusters of {list(self.scales_)} s, for {self._sensor})"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            if name in ("_model", "_grid", "_names") or name.endswith("_") and not name.startswith("_"):
                raise NotTrainedError("This Clusterer is not trained. Call fit(), or use Clusterer.pretrained().")
            raise AttributeError(f"'Clusterer' object has no attribute {name!r}")

    def _adopt(self, model: Model, grid: Grid, sensor: Sensor, losses: NDArray, names: list[list[str]]) -> "Clusterer":
        self._model, self._grid, self._sensor, self._names = model.to(self.device).eval(), grid, sensor, names
        self.scales_, self.sampling_rate_ = grid.scales, sensor.rate
        self.components_, self.units_ = sensor.components, sensor.units
        self.history_ = pd.DataFrame(losses, columns=["training", "validation"]).rename_axis("epoch")
        return self

    def fit(self, streams: Waveforms | Iterable[Waveforms], *, cache: FilePath | None = None, checkpoint: FilePath | None = None) -> "Clusterer":
        """Train on one sensor's data, with no labels. The latest tenth is held out for validation.

        Parameters
        ----------
        streams
            A Stream, or any number of them. A generator is read once, so an archive need not fit in memory.
        cache
            A folder that keeps the features for the next run; they are about 10 MB a day.
        checkpoint
            A file written after each epoch. A run with the same data and settings resumes from it.
        """
        from . import fitting  # scikit-learn is slow to load, and only training needs it

        with tempfile.TemporaryDirectory() as scratch:
            many = [streams] if isinstance(streams, Stream | Trace) else streams
            if isinstance(many, list) and many and all(isinstance(item, Trace) for item in many):
                many = [Stream(many)]
            dataset, sensor = fitting.gather(many, self.scales, Path(cache or scratch).expanduser(), self.device)
            model, losses = fitting.train(dataset, self.n_clusters, self._preset, self.seed, checkpoint)
        return self._adopt(model, dataset.grid, sensor, np.array(losses), [[""] * n for n in self.n_clusters])

    def save(self, path: FilePath) -> None:
        """Write the weights, the preprocessing and the clusters' names to one file."""
        arrays = {name: value.cpu().numpy() for name, value in self._model.state_dict().items()}
        settings = {"sensor": asdict(self._sensor), "preset": asdict(self._preset), "windows": self._grid.windows}
        save_arrays(path, "model", arrays | {"losses": self.history_.to_numpy()}, settings | {"names": self._names, "seed": self.seed})

    @classmethod
    def load(cls, path: FilePath, *, device: Device = None) -> "Clusterer":
        """Read what `save` wrote. The file holds only numbers and text, so no code in it can run."""
        arrays, settings = load_arrays(path, "model")
        sensor, losses = Sensor(**settings["sensor"]), arrays.pop("losses")
        grid = Grid(sensor.rate, tuple(settings["windows"]))
        self = cls([len(names) for names in settings["names"]], scales=grid.scales, seed=settings["seed"], device=device)
        self._preset = Preset(**settings["preset"])
        with torch.random.fork_rng([]):
            model = Model(len(sensor.components), grid.octaves, self.n_clusters, self._preset)
        model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return self._adopt(model, grid, sensor, losses, settings["names"])

    @classmethod
    def pretrained(cls, name: str = "insight-vbb-1", *, device: Device = None) -> "Clusterer":
        """Load a model that ships with the package. The default is for InSight's raw 02.BH[UVW].

        Its clusters' names are model-labelled; the manual's model card gives the evidence.
        """
        models = {path.stem: path for path in Path(str(resources.files(__package__)), "models").glob("*.safetensors")}
        if name not in models:
            raise ValueError(f"There is no pretrained model {name!r}. There is: {', '.join(sorted(models))}.")
        return cls.load(models[name], device=device)

    def clusters(self) -> pd.DataFrame:
        """List the clusters: name, share of the training windows, level, transience, and whether it is quiet.

        The level is the mean power of the octaves in dB. Transience is how much the typical window
        is like a pulse, in standard deviations.
        """
        tables = []
        for scale, census, names in zip(self.scales_, self._model.census, self._names, strict=True):
            level = 10 / np.log(10) * loudness(census.typical, self._grid.octaves)
            columns = {"share": census.share, "level_db": level, "transience": census.transience}
            table = pd.DataFrame({"scale": scale, "cluster": range(len(names)), "name": names})
            table = table.assign(**{key: value.cpu().numpy() for key, value in columns.items()})
            tables.append(table.assign(quiet=table.cluster.isin(census.quiet())))
        return pd.concat(tables, ignore_index=True)

    def rename(self, names: Mapping[int | str, str], *, scale: float | None = None) -> "Clusterer":
        """Name clusters of one scale, by number or by present name: ``rename({8: "storm"})``."""
        k = self._grid.index(scale)
        if not all(isinstance(name, str) and name.isprintable() and name[:1] not in tuple("=+-@#") for name in names.values()):
            raise ValueError("A name is one line of text, and cannot begin like a spreadsheet's formula (= + - @ #).")
        renamed = {number: name.strip() for key, name in names.items() for number in self._numbers(k, key, by_name=True)}
        self._names[k] = [renamed.get(number, name) for number, name in enumerate(self._names[k])]
        return self

    def _numbers(self, k: int, clusters: Clusters, by_name: bool = False) -> list[int]:
        numbers, names = set(), self._names[k]
        for wanted in [clusters] if isinstance(clusters, str | int | np.integer) else clusters:
            found = [n for n, name in enumerate(names) if wanted in (n, name)]
            if wanted == "quiet" and not by_name:
                found = self._model.census[k].quiet()
            if not found:
                known = ", ".join(repr(name) for name in sorted({"quiet", *names} - {""}))
                raise ValueError(f"At {self.scales_[k]:g} s there is no cluster {wanted!r}. There are 0 to {len(names) - 1}, and {known}.")
            numbers.update(found)
        return sorted(numbers)

    def _judge(self, stream: Waveforms, hop: float | None, action: str) -> Iterator[_Judged]:
        model, grid, layout = self._model, self._grid, Layout(stream)
        blocks, hops, found = self._sensor.select(layout), grid.hops(hop), False
        with progress(action, sum(map(len, blocks)) * max(grid.windows[0] // hops[0], 1)) as bar:
            for slab in grid.cover(layout, blocks, hops[0], self.device):
                for k, result in enumerate(model(coefficients.tamed(slab.psi, grid.octaves))):
                    if (rows := grid.wanted(slab, k, hops[k])).any():
                        found, starts = True, slab.ends[rows] - grid.ns(grid.windows[k])
                        yield _Judged(k, slab.block, starts, slab.stops[rows], *(x.cpu().numpy()[rows] for x in result))
                bar.update(len(slab.stops) * grid.windows[0])
        layout.conclude(action, found)

    def _table(self, judged: _Judged, hop: float | None) -> pd.DataFrame:
        network, station, location, channel = judged.block.sensor.split(".")
        cluster = judged.probabilities.argmax(axis=1)
        return pd.DataFrame(
            {
                "network": network, "station": station, "location": location, "channel": f"{channel[0]}C{judged.scale}",
                "starttime": pd.to_datetime(judged.starts, utc=True), "scale": self.scales_[judged.scale],
                "hop": self._grid.hops(hop)[judged.scale] / self._grid.rate, "cluster": cluster,
                "name": np.array(self._names[judged.scale])[cluster],
                "probability": judged.probabilities.max(axis=1).astype(float).round(6), "novel": judged.novel,
            }
        )  # fmt: skip

    def label(self, stream: Waveforms, *, hop: float | None = None) -> Labels:
        """Give each whole window's most probable cluster, at every scale.

        Windows lie on a grid counted from 1970, end to end unless `hop` (seconds) is given. A label
        depends only on the longest window that ends with it, and four finest windows on each side.
        """
        return Labels.from_dataframe(pd.concat([self._table(j, hop) for j in self._judge(stream, hop, "label")]))

    def annotate(self, stream: Waveforms, *, hop: float | None = None) -> Stream:
        """Give every cluster's probability as a Trace.

        Channel ``A05`` is cluster 5 of the finest scale, ``B05`` of the next. The stats also hold
        ``scale``, ``cluster`` and ``name``.
        """
        judged, annotations = list(self._judge(stream, hop, "annotate")), Stream()
        for k, names in enumerate(self._names):
            tables = [self._table(j, hop).join(pd.DataFrame(j.probabilities, dtype=float)) for j in judged if j.scale == k]
            for header, rows in series(pd.concat(tables)) if tables else ():
                for number, name in enumerate(names):
                    extra = {"channel": f"{chr(65 + k)}{number:02}", "scale": self.scales_[k], "cluster": number, "name": name}
                    annotations += Trace(rows[number].to_numpy(copy=True), header | extra)
        return annotations

    def prior(
        self, stream: Waveforms | None = None, *, scale: float | None = None, cluster: Clusters = "quiet", size: int = 48, seed: int = 0
    ) -> Prior:
        """Give snippets of some clusters, for `separate` or `deglitch`.

        Parameters
        ----------
        stream
            The record to take them from. Without one, `size` snippets are sampled and synthesised from `seed`.
        scale
            In seconds; the finest by default.
        cluster
            A number, a name, or several. ``"quiet"`` means the clusters without transients, at every noise level.
        """
        k = self._grid.index(scale)
        numbers, window = self._numbers(k, cluster), self._grid.windows[k]
        if stream is None:
            generator, targets = torch.Generator().manual_seed(seed), self._sample(k, numbers, size, seed)
            spread = self._model.inputs[k].spread.clamp(max=0.3).repeat(size, 1)
            signals = synthesise(targets.flatten(0, 1), spread, window, self._grid.octaves, generator)
            return Prior(signals.double().cpu().numpy().reshape(size, -1, window), self.sampling_rate_, self.components_)
        places = [
            (j.block, stop)
            for j in self._judge(stream, self.scales_[0], "prior")
            if j.scale == k
            for stop, p in zip(j.stops, j.probabilities, strict=True)
            if p.argmax() in numbers
        ]
        if len(places) < FEWEST:
            raise ValueError(f"The record has {len(places)} windows of cluster {cluster!r} at {self.scales_[k]:g} s; a prior needs {FEWEST}.")
        places = places[:: 1 + len(places) * window // (_MOST_SNIPPETS * self._grid.windows[0])]
        return Prior(np.array([block.samples(stop - window, stop) for block, stop in places]), self.sampling_rate_, self.components_)

    def _sample(self, k: int, numbers: list[int], size: int, seed: int) -> torch.Tensor:
        if not 1 <= size <= _MOST_SNIPPETS:
            raise ValueError(f"The size must be from 1 to {_MOST_SNIPPETS}, not {size}.")
        wanted = torch.tensor(np.resize(numbers, size), device=self.device)
        return self._model.sample(k, wanted, torch.Generator().manual_seed(seed))

    def sample(self, *, scale: float | None = None, cluster: Clusters, size: int = 48, seed: int = 0) -> pd.DataFrame:
        """Draw scattering covariances from some clusters: a row for each draw and component, named as in `features`."""
        k, octaves = self._grid.index(scale), self._grid.octaves
        values = coefficients.as_real(coefficients.untamed(self._sample(k, self._numbers(k, cluster), size, seed), octaves), octaves)
        index = pd.MultiIndex.from_product([range(size), list(self.components_)], names=["draw", "component"])
        return pd.DataFrame(values.flatten(0, 1).cpu().numpy(), index, coefficients.real_names(octaves))

    def suggest_priors(self, stream: Waveforms, *, scale: float, cluster: Clusters) -> pd.DataFrame:
        """Rank the finer clusters as priors for taking a source out of the windows of a cluster.

        A good one occurs at the same local times (``overlap``, from 0 to 1) but lacks the source:
        it has no transients, and is no louder. Pass a row's ``scale`` and ``cluster`` to `prior`.
        """
        k = self._grid.index(scale)
        if k == 0:
            raise ValueError(f"No scale is finer than {scale:g} s. Ask about a longer one.")
        labels, table = self.label(stream, hop=self.scales_[0]), self.clusters()
        source = table[(table.scale == self.scales_[k]) & table.cluster.isin(self._numbers(k, cluster))]
        hours = labels.count_by_hour()
        own = hours.reindex(pd.MultiIndex.from_frame(source[["scale", "cluster"]]), fill_value=0).sum()
        if not own.sum():
            raise ValueError(f"The record has no window of cluster {cluster!r} at {scale:g} s.")
        overlap = hours.div(hours.sum(axis=1), axis=0).clip(upper=own / own.sum(), axis=1).sum(axis=1)
        table = table[table.scale < self.scales_[k]].join(
            pd.DataFrame({"overlap": overlap, "windows": hours.sum(axis=1)}), on=["scale", "cluster"], how="inner"
        )
        louder = (table.level_db - source.level_db.mean()).clip(lower=0)
        table["score"] = table.overlap * 0.5 ** (louder / 1.5 + (2 * table.transience.clip(lower=0)) ** 2)
        return table[table.windows >= FEWEST].sort_values("score", ascending=False, ignore_index=True)

    def plot_waveforms(self, stream: Waveforms, *, scale: float | None = None, count: int = 4) -> "Figure":
        """Draw each cluster's most typical windows in a record."""
        from ..plots.clusters import plot_examples

        k = self._grid.index(scale)
        judged = [j for j in self._judge(stream, None, "plot") if j.scale == k]
        places = [(j.block, stop) for j in judged for stop in j.stops]
        latent, cluster = self._latents(judged, k)
        examples = []
        for number in range(self.n_clusters[k]):
            rows = np.flatnonzero(cluster == number)
            distance = np.linalg.norm(latent[rows] - np.median(latent[rows] if len(rows) else latent, axis=0), axis=1)
            chosen = [places[row] for row in rows[np.argsort(distance)[:count]]]
            examples.append([block.samples(stop - self._grid.windows[k], stop) for block, stop in chosen])
        return plot_examples(examples, self._names[k], self.components_, self.sampling_rate_, count)

    def _latents(self, judged: list[_Judged], k: int) -> tuple[NDArray, NDArray]:
        if not judged:
            raise ValueError(f"The record has no whole window of {self.scales_[k]:g} s.")
        return np.concatenate([j.latent for j in judged]), np.concatenate([j.probabilities.argmax(axis=1) for j in judged])

    def plot_latent(self, stream: Waveforms) -> "Figure":
        """Draw a record's windows in each scale's latent space, along its two principal axes."""
        from ..plots.clusters import plot_latent

        judged = list(self._judge(stream, self.scales_[0], "plot"))
        scales = sorted({j.scale for j in judged})
        return plot_latent({self.scales_[k]: (*self._latents([j for j in judged if j.scale == k], k), self._names[k]) for k in scales})

    def plot_covariances(self, *, scale: float | None = None, cluster: Clusters | None = None) -> "Figure":
        """Draw the typical scattering covariance of each cluster, or of some."""
        from ..plots.clusters import plot_covariances

        k, octaves = self._grid.index(scale), self._grid.octaves
        numbers = range(self.n_clusters[k]) if cluster is None else self._numbers(k, cluster)
        psi = coefficients.untamed(self._model.census[k].typical, octaves).cpu().numpy()
        return plot_covariances({n: psi[n] for n in numbers}, self._names[k], coefficients.table(octaves), self.sampling_rate_)

    def plot_training(self) -> "Figure":
        """Draw the training and validation loss."""
        from ..plots.clusters import plot_training

        return plot_training(self.history_)

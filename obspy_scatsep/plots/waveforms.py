"""Waveforms against time."""

from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from obspy import Stream, Trace, UTCDateTime

from ..io.times import Time, as_time
from ..waveforms import Layout

RAW, REMOVED, KEPT = "0.65", "#d55e00", "#0b4f8a"
_POINTS = 3000


def date_number(time: UTCDateTime) -> float:
    """Give a time's place on a Matplotlib date axis."""
    return float(mdates.date2num(time.datetime))


def draw(axes: Axes, traces: Stream, **style: Any) -> None:
    """Draw Traces, long ones by their extremes within each pixel's worth of samples."""
    step = sum(map(len, traces)) // _POINTS
    for trace in traces:
        data, index = np.ma.filled(trace.data.astype(float), np.nan), np.arange(len(trace))
        if step > 2:
            index = np.repeat(index[::step], 2)
            data = np.stack([f.reduceat(data, index[::2]) for f in (np.fmin, np.fmax)], axis=1).ravel()
        axes.plot(date_number(trace.stats.starttime) + index * trace.stats.delta / 86400, data, linewidth=0.6, **style)
        style.pop("label", None)


def time_axis(axes: Axes, limits: tuple[float, float]) -> None:
    """Label an axis with UTC."""
    locator = mdates.AutoDateLocator()
    axes.xaxis.set(major_locator=locator, major_formatter=mdates.ConciseDateFormatter(locator, show_offset=False))
    axes.set_xlim(limits)
    axes.set_xlabel(f"UTC, from {mdates.num2date(limits[0]):%Y-%m-%d %H:%M:%S}")


def seismic_ids(stream: Stream) -> list[str]:
    """Give the ids worth drawing."""
    return sorted({block.ids[0] for block in Layout(stream).channel_blocks()})


def plot_removal(
    raw: Stream, removed: Stream, table: pd.DataFrame, starttime: Time | None, endtime: Time | None
) -> Figure:
    """Draw each channel raw and cleaned, above what was removed from it."""
    span = [None if time is None else as_time(time) for time in (starttime, endtime)]
    raw, removed = raw.slice(*span), removed.slice(*span)
    ids = seismic_ids(raw)
    figure, rows = plt.subplots(
        2 * len(ids),
        sharex=True,
        figsize=(11, 1 + 2.2 * len(ids)),
        height_ratios=[2, 1] * len(ids),
        layout="constrained",
    )
    for seed_id, upper, lower in zip(ids, rows[::2], rows[1::2], strict=True):
        before, part = raw.select(id=seed_id), removed.select(id=seed_id)
        draw(upper, before, color=RAW, label="raw")
        draw(
            upper,
            Stream([Trace(a.data - b.data, a.stats) for a, b in zip(before, part, strict=True)]),
            color=KEPT,
            label="cleaned",
        )
        draw(lower, part, color=REMOVED)
        upper.set_ylabel(f"{seed_id.split('.')[-1]} (counts)")
        lower.set_ylabel("removed")
    limits = date_number(min(t.stats.starttime for t in raw)), date_number(max(t.stats.endtime for t in raw))
    for accepted, marker, colour, label in ((True, "v", REMOVED, "glitch"), (False, "x", "0.3", "candidate left in")):
        onsets = mdates.date2num(table.onset[table.accepted == accepted].dt.tz_localize(None).to_numpy())
        rows[0].plot(
            onsets,
            np.full(len(onsets), 0.96),
            marker,
            color=colour,
            markersize=4,
            label=label,
            transform=rows[0].get_xaxis_transform(),
        )
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False)
    time_axis(rows[-1], limits)
    return figure

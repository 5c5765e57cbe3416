"""The layout of a SeisComP Data Structure (SDS) archive."""

import math
from pathlib import Path

from obspy import Stream, Trace, UTCDateTime

DAY = 86400


def sds_path(root: Path, seed_id: str, day: UTCDateTime) -> Path:
    """Give the file for a channel's day."""
    network, station, _, channel = seed_id.split(".")
    return root / str(day.year) / network / station / f"{channel}.D" / f"{seed_id}.D.{day.year}.{day.julday:03}"


def days(start: UTCDateTime, end: UTCDateTime) -> list[UTCDateTime]:
    """Give the midnight of each UTC day that [start, end) touches."""
    return [UTCDateTime(n * DAY) for n in range(start.ns // (DAY * 10**9), -(-end.ns // (DAY * 10**9)))]


def cut(stream: Stream, start: UTCDateTime, end: UTCDateTime) -> Stream:
    """Give the samples in [start, end). ObsPy's own slices include the end."""
    kept = Stream()
    for trace in stream:
        first = trace.stats.starttime
        low, high = (max(math.ceil((t - first) * trace.stats.sampling_rate - 1e-4), 0) for t in (start, end))
        if low < min(high, len(trace)):
            kept += Trace(header=trace.stats.copy())
            kept[-1].data, kept[-1].stats.starttime = trace.data[low:high], first + low * trace.stats.delta
    return kept

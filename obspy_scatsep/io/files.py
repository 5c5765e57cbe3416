"""Atomic writing, waveform files, and array files that state their kind and version."""

import glob
import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import obspy
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from .._version import __version__

FilePath = str | os.PathLike[str]
FORMAT_VERSIONS = {"model": 1, "prior": 1, "labels": 1, "autoencoder": 1, "features": 1, "checkpoint": 1}


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once it is written whole."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def existing(path: FilePath) -> Path:
    """Give the path of a file that is there."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    return path


def checksum(path: FilePath) -> str:
    """Give a file's SHA-256."""
    return hashlib.sha256(existing(path).read_bytes()).hexdigest()


def _read(reader: Callable[..., Any], path: FilePath, kind: str, **options: Any) -> Any:
    pattern = glob.escape(str(existing(path)))
    try:
        return reader(pattern, **options)
    except Exception as error:  # ObsPy's readers raise bare Exception
        raise ValueError(f"{path} is damaged, or not {kind} file: {error}") from error


def read_waveforms(path: FilePath, **options: Any) -> obspy.Stream:
    """Read one file in any format that ObsPy knows, whatever characters its name holds."""
    return _read(obspy.read, path, "a waveform", **options)


def read_inventory(path: FilePath) -> obspy.Inventory:
    """Read one file of station metadata."""
    return _read(obspy.read_inventory, path, "an inventory")


def write_waveforms(stream: obspy.Stream, path: FilePath) -> None:
    """Write miniSEED atomically."""
    with atomic(path) as temporary:
        stream.split().write(str(temporary), format="MSEED")


def save_arrays(path: FilePath, kind: str, arrays: dict[str, NDArray], settings: dict[str, Any]) -> None:
    """Write a safetensors file, with the settings as JSON in its header."""
    header = {"kind": kind, "format_version": FORMAT_VERSIONS[kind], "written_by": __version__, "settings": settings}
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(contiguous, {"obspy_scatsep": json.dumps(header)}))


def load_arrays(path: FilePath, kind: str) -> tuple[dict[str, NDArray], dict[str, Any]]:
    """Read what `save_arrays` wrote. No code in the file is ever run."""
    try:
        with safe_open(existing(path), "numpy") as file:
            header = json.loads((file.metadata() or {})["obspy_scatsep"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is truncated, or is not an obspy_scatsep {kind} file.") from error
    if header["kind"] != kind:
        raise ValueError(f"{path} is a {header['kind']} file, not a {kind} file.")
    if header["format_version"] > FORMAT_VERSIONS[kind]:
        raise ValueError(
            f"{path} has format version {header['format_version']}, newer than this obspy_scatsep "
            f"reads ({FORMAT_VERSIONS[kind]}). Upgrade to {header['written_by']} or later."
        )
    return arrays, header["settings"]

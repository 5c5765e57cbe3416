"""Files that users save, and files of every released format."""

import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from helpers import onsets

import obspy_scatsep as scs
from obspy_scatsep.engines.gmca import IAE
from obspy_scatsep.io import arrays, files

RELEASED = Path(__file__).parent / "formats"
READERS = {"model": scs.Clusterer.load, "prior": scs.Prior.load, "labels": scs.read_labels, "autoencoder": IAE.load}


def through_a_spreadsheet(path, time_format):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    for column in {"onset", "starttime", "endtime"} & set(table):
        table[column] = pd.to_datetime(table[column]).dt.strftime(time_format)
    for column in table.select_dtypes(bool):
        table[column] = table[column].map({True: "TRUE", False: "FALSE"})
    header, *rows = (
        table.iloc[::-1, ::-1].rename(columns=str.title).to_csv(sep=";", decimal=",", index=False).splitlines()
    )
    path.write_text(
        "\r\n".join(["Sol 203, reviewed;;", "", header, rows[0], ";;;", *rows[1:], ";;", ""]),
        encoding="utf-8-sig",
        newline="",
    )


@pytest.mark.parametrize("time_format", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"])
def test_tables_after_a_spreadsheet(short, pretrained, tmp_path, time_format):
    glitches, labels, path = scs.find_glitches(short), pretrained.label(short), tmp_path / "table.csv"
    labels.save(path)
    through_a_spreadsheet(path, time_format)
    assert scs.read_labels(path) == labels
    glitches.write(path)
    pd.testing.assert_frame_equal(scs.read_glitches(path).to_dataframe(), glitches.to_dataframe(), check_dtype=False)
    through_a_spreadsheet(path, time_format)
    assert onsets(scs.find_glitches(short, glitches=path)) == onsets(glitches)
    np.testing.assert_allclose(scs.read_glitches(path).to_dataframe().amplitude_u, glitches.to_dataframe().amplitude_u)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onset\n06/07/2019 10:00:00", "line 2.*ambiguous"),
        ("onset\n2019-06-23 10:00", "lost its seconds"),
        ("onset\n43639.5", "not a time"),
        ("onset,accepted\n2019-06-23T10:00:00,", "'accepted'.*neither True nor False"),
        ("onset,rise_time\n2019-06-23T10:00:00,0,5", "more cells"),
        ("time\n2019-06-23T10:00:00", "no header line with the columns onset"),
    ],
)
def test_tables_that_cannot_be_read(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        scs.read_glitches(tmp_path / "table.csv")


def test_a_catalogue_is_never_misapplied_in_silence(short, tmp_path):
    table, path = scs.find_glitches(short).select(accepted=True).to_dataframe(), tmp_path / "table.csv"
    table.assign(network="xb", reason=["glitch", "poor fit", "glitch"]).drop(columns=["accepted", "location"]).to_csv(
        path
    )
    assert len(onsets(scs.find_glitches(short, glitches=path))) == 2
    table.assign(location="03").to_csv(path)
    for call in (lambda: short.deglitch(glitches=path), lambda: scs.read_glitches(path).mask(short)):
        with pytest.raises(ValueError, match=r"is for XB.ELYSE.03.BH\?, but the record has XB.ELYSE.02"):
            call()


def test_utf16_is_named(tmp_path):
    (tmp_path / "table.csv").write_text("onset\n2019-06-23T10:00:00", encoding="utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        scs.read_glitches(tmp_path / "table.csv")


def test_seisglitch_lists_as_times(short, tmp_path):
    times = onsets(scs.find_glitches(short))[:2]
    lines = [f"{n:06}  {str(t)[:19]}  {str(t + 25)[:19]}  203S18:00:00  1 1 0" for n, t in enumerate(times, 1)]
    (tmp_path / "glitches.txt").write_text("# NUM  GLITCH-START  GLITCH-END\n" + "\n".join(lines))
    with (tmp_path / "glitches.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["starttime", "on_u"], *([str(t)[:19], 1] for t in times)])
    for path in (tmp_path / "glitches.txt", str(tmp_path / "glitches.csv")):
        assert onsets(scs.find_glitches(short, times=path)) == times


class TestReleasedFormats:
    def test_every_version_has_a_sample(self):
        for kind in READERS:
            assert all((RELEASED / f"{kind}-{v + 1}.scatsep").exists() for v in range(arrays.FORMAT_VERSIONS[kind]))

    def test_version_1(self, short):
        clusterer, labels = (
            scs.Clusterer.load(RELEASED / "model-1.scatsep"),
            scs.read_labels(RELEASED / "labels-1.scatsep"),
        )
        prior = scs.Prior.load(RELEASED / "prior-1.scatsep")
        assert scs.read_labels(RELEASED / "labels-1.csv") == labels and "calm" in set(labels.to_dataframe().name)
        pd.testing.assert_frame_equal(clusterer.label(short[0]).to_dataframe(), labels.to_dataframe(), atol=1e-3)
        assert prior.scale == 6.4 and np.array_equal(prior.snippets[0, 0], short[0].data[:128])
        line = np.exp(-((np.arange(12) - 5.5) ** 2) / 8)
        np.testing.assert_allclose(IAE.load(RELEASED / "autoencoder-1.scatsep").project(line), line, atol=0.03)

    def test_the_pretrained_weights_never_change(self):
        path = Path(scs.__file__).parent / "clustering/models/insight-vbb-1.safetensors"
        assert (
            files.checksum(path) == "ae4cc059f961c69c42ff3bd419d7321d6f4c1e03b02ab4adcf39c6ed2fad509d"
            and path.stat().st_size < 10**7
        )


@pytest.mark.parametrize("kind", READERS)
def test_truncated_foreign_and_newer_files(tmp_path, kind):
    path, good = tmp_path / "file", (RELEASED / f"{kind}-1.scatsep").read_bytes()
    newer = json.dumps({"kind": kind, "format_version": 99, "written_by": "9.0"})
    for content, message in [
        (good[:-9], "truncated"),
        (pickle.dumps({"weights": 1}), "is not an obspy_scatsep"),
        (safetensors.numpy.save({"x": np.zeros(1)}), "is not an obspy_scatsep"),
        (safetensors.numpy.save({"x": np.zeros(1)}, {"obspy_scatsep": newer}), "version 99, newer"),
        ((RELEASED / ("model-1.scatsep" if kind == "prior" else "prior-1.scatsep")).read_bytes(), f"not a {kind} file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            READERS[kind](path)


def test_a_truncated_or_newer_label_table(tmp_path):
    text = (RELEASED / "labels-1.csv").read_text()
    for content, message in ((text[:-9], "line"), (text.rstrip()[:-1] + "7", "version 7")):
        (tmp_path / "labels.csv").write_text(content)
        with pytest.raises(ValueError, match=message):
            scs.read_labels(tmp_path / "labels.csv")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.atomic(tmp_path / "kept") as temporary:
        temporary.write_text("ne")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]

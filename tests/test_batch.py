"""Batch runs and the command line."""

import json
import subprocess
import sys
import threading
import time

import numpy as np
import obspy
import pytest
from helpers import decibels, onsets, samples, write_sds

import obspy_scatsep as scs
from obspy_scatsep.batch import Archive, deglitch, label
from obspy_scatsep.cli import main
from obspy_scatsep.io.sds import sds_path

DAYS = ["2019-06-23", "2019-06-24"]


def contents(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes()
        for p in folder.rglob("*")
        if (p.is_file() and ".D." in p.name) or (p.parent == folder and p.suffix == ".csv")
    }


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_nothing_is_doubled_or_lost_at_midnight(sds, midnight, tmp_path):
    report = deglitch(Archive(sds), tmp_path / "range", workers=2)
    clean, whole = obspy.read(tmp_path / "range/2019/*/*/*/*").merge().sort(), scs.find_glitches(midnight)
    removed = samples(whole.waveforms())
    assert report.computed == DAYS and decibels(removed, samples(midnight) - samples(clean) - removed) > 40
    np.testing.assert_allclose(
        *([t.timestamp for t in onsets(g)] for g in (scs.read_glitches(tmp_path / "range/glitches.csv"), whole)),
        atol=0.05,
        rtol=0,
    )
    for day in DAYS:
        deglitch(Archive(sds), tmp_path / "alone", starttime=day, endtime=f"{day}T01:00", workers=1)
    assert contents(tmp_path / "alone") == contents(tmp_path / "range")
    record = json.loads((tmp_path / "range/glitches.json").read_text())
    assert record["version"] == scs.__version__ and record["settings"]["refine"] is True


def test_samples_that_drift_past_midnight_are_kept_once(midnight, tmp_path):
    sds, day = write_sds(midnight, tmp_path / "sds"), obspy.UTCDateTime(DAYS[0])
    for trace in midnight:
        early = obspy.read(sds_path(sds, trace.id, day))
        early[0].stats.starttime += 0.14
        early.write(sds_path(sds, trace.id, day), format="MSEED")
    deglitch(Archive(sds), tmp_path / "out", workers=1)
    for path in sds.rglob("*.D.*"):
        given, written = obspy.read(path), obspy.read(tmp_path / "out" / path.relative_to(sds))
        assert [(t.stats.starttime, len(t)) for t in written] == [(t.stats.starttime, len(t)) for t in given]


def test_only_what_changed_is_computed_again(sds, tmp_path):
    def computed(**options):
        return deglitch(Archive(sds, "BHU"), tmp_path / "out", workers=1, **options).computed

    assert [computed(), computed()] == [DAYS, []]
    next((tmp_path / "out").rglob("*.175")).write_bytes(b"half")
    assert [computed(), computed(refine=False)] == [DAYS[1:], DAYS]
    path = next(sds.rglob("*BHU*.174"))
    obspy.read(path).trim(obspy.UTCDateTime("2019-06-23T23:50")).write(path, format="MSEED")
    assert computed(refine=False) == DAYS


def test_a_bad_day_is_reported_and_stops_nothing(sds, tmp_path, capsys):
    next(sds.rglob("*BHU*.174")).write_bytes(b"rubbish" * 999)
    assert run("deglitch", sds, "-o", tmp_path / "out", "--workers", 1) == 1
    assert "2019-06-23 failed" in capsys.readouterr().err and len(list((tmp_path / "out").rglob("*.175"))) == 3


def test_labels_of_a_range_are_those_of_the_record(sds, midnight, pretrained, tmp_path):
    label(Archive(sds), tmp_path / "out", workers=1)
    found, expected = (
        scs.read_labels(tmp_path / "out/labels.csv").to_dataframe(),
        pretrained.label(midnight).to_dataframe(),
    )
    assert found.drop(columns="probability").equals(expected.drop(columns="probability"))


def test_a_dask_cluster_that_loses_a_worker(example, tmp_path):
    distributed = pytest.importorskip("distributed")
    for _day in range(6):
        for trace in example:
            trace.stats.starttime += 86400
        write_sds(example, tmp_path / "sds")
    dask, address = (
        [sys.executable, "-m", "dask"],
        [
            "--scheduler-file",
            tmp_path / "scheduler.json",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ],
    )
    commands = [
        [*dask, "scheduler", "--port", "0", *address],
        *[[*dask, "worker", "--nthreads", "1", "--no-nanny", *address]] * 2,
    ]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    killed = []

    def kill_midway():
        for _ in range(6000):
            if done := list((tmp_path / "dask/.glitches").glob("2*.json")):
                processes[1].kill()
                return killed.append(len(done))
            time.sleep(0.02)

    try:
        with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            threading.Thread(target=kill_midway, daemon=True).start()
            report = deglitch(Archive(tmp_path / "sds"), tmp_path / "dask", scheduler=client.scheduler.address)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    deglitch(Archive(tmp_path / "sds"), tmp_path / "local", workers=1)
    assert killed[0] < 6 and not report.failed and len(contents(tmp_path / "dask")) == 19
    assert contents(tmp_path / "dask") == contents(tmp_path / "local")


def test_a_missing_extra_names_its_command(sds, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match="pip install distributed"):
        deglitch(Archive(sds), tmp_path / "out", scheduler="tcp://127.0.0.1:1")


class TestCommandLine:
    def test_demo(self, tmp_path, capsys):
        assert run("demo", "-o", tmp_path / "demo.png") == 0
        output = capsys.readouterr()
        assert (
            "Removed 12 glitches" in output.out and not output.err and (tmp_path / "demo.png").stat().st_size > 30_000
        )

    def test_help_and_import_do_not_load_torch(self):
        code = "import sys, obspy_scatsep.cli as c; c.parser().format_help(); sys.exit('torch' in sys.modules)"
        assert subprocess.run([sys.executable, "-c", code]).returncode == 0

    def test_fetch_then_deglitch_by_sol(self, server, tmp_path):
        assert run("fetch", "2019-06-23", "-o", tmp_path / "raw", "--client", server.url) == 0
        assert len(list((tmp_path / "raw/2019").rglob("*.174"))) == 3
        assert run("deglitch", "--sols", 204, "--client", server.url, "-o", tmp_path / "out", "--workers", 1) == 0
        assert len(onsets(scs.read_glitches(tmp_path / "out/glitches.csv"))) == 12

    def test_files_of_any_name_and_format(self, short, tmp_path):
        names = [tmp_path / f"sol 203 [{trace.stats.channel}]?.sac" for trace in short]
        for trace, name in zip(short, names, strict=True):
            trace.write(str(name), format="SAC")
        assert run("deglitch", *names, "-o", tmp_path / "clean.mseed") == 0
        np.testing.assert_allclose(
            samples(obspy.read(tmp_path / "clean.mseed")), samples(scs.deglitch(short)), atol=1e-6
        )
        assert len(onsets(scs.read_glitches(tmp_path / "clean.glitches.csv"))) == 3

    def test_train_then_label(self, sds, tmp_path):
        assert run("train", sds, "-o", tmp_path / "model", "--clusters", 3, "--scales", 25.6, "--epochs", 1) == 0
        assert run("label", sds, "--model", tmp_path / "model", "-o", tmp_path / "labels.csv") == 0
        assert set(scs.read_labels(tmp_path / "labels.csv").to_dataframe().cluster) == {0, 1, 2}

    @pytest.mark.parametrize(
        ("command", "message"),
        [
            ("deglitch missing.mseed -o out", "no file"),
            ("deglitch notes.txt -o out", "not a waveform"),
            ("deglitch raw.mseed -o raw.mseed", "is an input"),
            ("deglitch sds -o sds", "overwrite the input"),
            ("deglitch sds -o out --start 2021-01-01", "runs from 2019-06-23"),
            ("deglitch -o out", "Give input files"),
            ("deglitch sds -o out --inventory notes.txt", "not an inventory"),
            ("deglitch sds -o out --min-significance 1", "noise alone"),
            ("label sds -o out --model notes.txt", "not an obspy_scatsep model"),
            ("label sds -o out --hop 7", "hop of 7"),
            ("train sds -o m --clusters 1000000", "2 to 100"),
            ("fetch 01/02/2020", "ambiguous"),
            ("fetch 2018-01-01", "2018-12-20"),
            ("fetch 2019-06-23 --client NOWHERE", "neither"),
            ("deglitch sds -o notes.txt", "notes.txt"),
        ],
    )
    def test_a_mistake_gets_one_line(self, sds, short, tmp_path, monkeypatch, capsys, command, message):
        monkeypatch.chdir(tmp_path)
        short.write("raw.mseed", format="MSEED")
        (tmp_path / "notes.txt").write_text("not data")
        assert run(*command.split()) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line

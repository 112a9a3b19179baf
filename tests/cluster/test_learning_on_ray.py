"""Each command makes the same of its flows in one piece, in many pieces, and on Ray."""

import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import distsec
from distsec.cluster import choice, partitions
from distsec.cluster.executor import Executor
from distsec.cluster.ray_executor import RayExecutor
from distsec.commands.forecast.observation import Observer
from distsec.commands.forecast.options import ForecastOptions
from distsec.commands.train.options import TrainOptions
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import prepare
from distsec.core.errors import InputError
from distsec.data import spread_context
from distsec.io.readers import ranges
from distsec.learning import table
from tests.support import sensors
from tests.support.helpers import CLASSES
from tests.support.learning import part_names, read_examples
from tests.support.sensors import connections, written

pytestmark = pytest.mark.integration


@contextmanager
def in_pieces(rows_per_bucket=10**6):
    """Cut small files as if they were large, and send them to Ray."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranges, "FIRST_RANGE_BYTES", 40_000)
        patch.setattr(ranges, "RANGE_BYTES", 40_000)
        patch.setattr(table, "CELLS_PER_BLOCK", 9000)
        patch.setattr(spread_context, "ROWS_PER_BLOCK", 400)
        patch.setattr(partitions, "ROWS_PER_BUCKET", rows_per_bucket)
        patch.setattr(choice, "MIN_BYTES_FOR_RAY", 0)
        yield


@pytest.fixture(params=[True, False], ids=["shared files", "files on one node"])
def on_ray(ray, request):
    return RayExecutor(files_are_shared=request.param)


def facts_of(prepared):
    rows = prepared.sample.rows
    return {
        "described": (prepared.inputs, prepared.dropped, prepared.split, prepared.notes),
        "rows": (rows.x, rows.y, rows.weight, rows.part, prepared.sample.stream),
        "test": (prepared.test_block().matrix(), prepared.test_block().y),
        "parts": part_names(prepared).tolist(),
    }


@pytest.mark.parametrize("split", ["rows", "time", "host"])
def test_tune_prepares_the_same_rows(on_ray, flows, split, tmp_path):
    frame = pd.concat([flows, flows[::3]])
    frame.iloc[300:700, frame.columns.get_loc("attack_cat")] = ""  # A batch with no labelled row.
    frame.to_csv(tmp_path / "flows.csv", index=False)
    options = TuneOptions.parse(data=tmp_path / "flows.csv", out="-", split=split)
    whole = facts_of(prepare(options))
    with in_pieces():
        np.testing.assert_equal(facts_of(prepare(options, on_ray)), whole)


def test_several_buckets_give_one_split_on_any_executor(ray, flows_csv):
    options = TuneOptions.parse(data=flows_csv, out="-", test=flows_csv)
    with in_pieces(rows_per_bucket=600):
        here, there = (facts_of(prepare(options, each)) for each in (Executor(), RayExecutor()))
    np.testing.assert_equal(there, here)
    assert "2,500 of the 2,500 rows" in there["described"][-1][0]


@pytest.mark.parametrize("no_privacy", [False, True])
def test_train_encodes_the_same_rows(on_ray, flows_csv, no_privacy):
    options = TrainOptions.parse(data=flows_csv, out="-", classes=CLASSES, no_privacy=no_privacy)
    whole = read_examples(options)
    with in_pieces(rows_per_bucket=600):
        spread = read_examples(options, on_ray)
    assert (spread.manifest, spread.notes) == (whole.manifest, whole.notes)
    assert spread.typical_row == whole.typical_row
    for part in ("training", "validation", "test"):
        np.testing.assert_equal(vars(getattr(spread, part)), vars(getattr(whole, part)))


def test_a_private_run_finds_a_flow_that_two_ranges_hold(ray, tmp_path):
    flows = connections(1500)
    log = written(tmp_path / "conn.log", sensors.zeek([*flows, flows[3]]))
    options = TrainOptions.parse(data=log, out="-", classes="Benign,Malicious")
    with in_pieces(rows_per_bucket=600), pytest.raises(InputError, match="line 1506 repeats"):
        read_examples(options, RayExecutor())


def test_a_file_that_changes_is_not_read_again_as_if_it_were_the_same(ray, flows_csv, tmp_path):
    file = written(tmp_path / "flows.csv", flows_csv.read_text())
    flows = TuneOptions.parse(data=file, out="-").reading().held_on(RayExecutor())
    written(file, flows_csv.read_text().replace("tcp", "udp"))
    with pytest.raises(InputError, match="changed while it was read"):
        list(flows.map(len))


def test_context_and_its_models_spread_over_hosts_and_time(ray, context_run, tmp_path):
    log = written(tmp_path / "conn.log", sensors.zeek(connections(1500, seconds=2500)))
    distsec.context(log, out=tmp_path / "here.parquet", span="30s")
    here = distsec.assess(context_run["model"], log)
    with in_pieces(rows_per_bucket=300):
        result = distsec.context(log, out=(tmp_path / "parts").as_uri(), span="30s", parts=True)
        spread = distsec.assess(context_run["model"], log)
    assert sum(result["nodes"].values()) == sum(spread.pop("nodes").values()) == 1500
    assert spread == here
    frames = (pd.read_parquet(tmp_path / name) for name in ("parts", "here.parquet"))
    pd.testing.assert_frame_equal(*frames)


def test_mine_pairs_the_directions_of_a_connection_across_batches(ray, tmp_path):
    rng = np.random.default_rng(0)
    hosts = [f"10.0.0.{number}" for number in rng.integers(1, 40, 1500)]
    ports = {"src_port": rng.integers(2000, 60_000, 1500), "dst_port": rng.choice([22, 8443], 1500)}
    asked = pd.DataFrame({"src_ip": hosts, "dst_ip": "192.0.2.1", "proto": "tcp", **ports})
    swapped = {
        "src_ip": "dst_ip",
        "dst_ip": "src_ip",
        "src_port": "dst_port",
        "dst_port": "src_port",
    }
    pd.concat([asked, asked.rename(columns=swapped)]).to_csv(tmp_path / "flows.csv", index=False)
    here = distsec.mine(tmp_path / "flows.csv", exact=True, top=5)
    with in_pieces(rows_per_bucket=500):
        spread = distsec.mine(tmp_path / "flows.csv", exact=True, top=5)
    assert (spread["patterns"], spread["notes"]) == (here["patterns"], here["notes"])
    assert spread["graphs"] == len(set(hosts))


@pytest.mark.parametrize("is_scored", [False, True])
def test_forecast_makes_the_same_series(ray, context_run, conn_log, is_scored):
    options = ForecastOptions.parse(data=conn_log, by="proto")
    scorer = distsec.load(context_run["model"]) if is_scored else None
    here = Observer(options, scorer).observe(options.reading())
    with in_pieces(rows_per_bucket=300):
        spread = Observer(options, scorer).observe(options.reading().on(RayExecutor()))
    np.testing.assert_equal(vars(spread.series), vars(here.series))


def test_a_ray_dataset_is_read_where_it_lies(ray, run, flows, tmp_path):
    from ray.data import from_pandas

    dataset = from_pandas([flows[:900], flows[900:]])
    result = distsec.predict(run, dataset, out=tmp_path / "dataset.csv")
    distsec.predict(run, flows, out=tmp_path / "frame.csv")
    assert (tmp_path / "dataset.csv").read_bytes() == (tmp_path / "frame.csv").read_bytes()
    assert (result["data"], sum(result["nodes"].values())) == (["the Dataset"], len(flows))

    options = {"classes": CLASSES, "net": "mlp", "epochs": 1, "workers": 1}
    trained = distsec.train(dataset, out=tmp_path / "run", **options)
    assert sum(trained["rows"].values()) == len(flows)
    assert len(json.loads((tmp_path / "run/config.json").read_text())["inputs"][0]["sha256"]) == 64
    with pytest.raises(InputError, match="the Dataset, row 1001, column 'packets'"):
        broken = flows.assign(packets=flows["packets"].astype(str).mask(flows.index == 1000, "x"))
        distsec.evaluate(run, from_pandas([broken[:900], broken[900:]]))


def test_a_private_run_takes_no_dataset_that_one_row_could_change(ray, flows):
    from ray.data import from_pandas

    from distsec.cluster.ray_dataset import _describe, _fetch

    mixed = from_pandas([flows[:900], flows[900:].astype({"packets": str})])
    for data, options in ((mixed, {}), (from_pandas(flows), {"categorical": "dst_port"})):
        with pytest.raises(InputError, match="one row could decide how the others are read"):
            read_examples(TrainOptions.parse(data=data, out="-", classes=CLASSES, **options))
    made_again = RayExecutor().share(pa.table({"x": [2, 1]}))
    with pytest.raises(InputError, match="came out differently"):
        _fetch(made_again, _describe(pa.table({"x": [1, 2]})))

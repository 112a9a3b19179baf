"""A Hive-partitioned folder reads as the table that it was written from."""

import pandas as pd
import pytest

import distsec
from distsec.commands.train.options import TrainOptions
from distsec.commands.tune.options import TuneOptions
from distsec.commands.tune.prepare import prepare
from tests.support.boosting import tuning_in_this_thread
from tests.support.helpers import CLASSES
from tests.support.learning import read_examples
from tests.support.sensors import reading


def test_folders_give_their_columns_and_those_of_the_calendar_are_no_features(flows, tmp_path):
    root = tmp_path / "site=a" / "flows"
    frame = flows.assign(day=flows.index % 2).replace({"attack_cat": {"DoS": "Do/S x"}})
    frame.loc[:9, "attack_cat"] = None
    frame.to_parquet(root, partition_cols=["attack_cat", "day", "proto"])
    read = pd.concat(batch.table.to_pandas() for batch in reading(root)())
    assert "site" not in read
    by_id = read.set_index("flow_id")["attack_cat"].sort_index()
    assert by_id.tolist() == frame.sort_values("flow_id")["attack_cat"].fillna("").tolist()

    prepared = prepare(TuneOptions.parse(data=root, out="-"))
    assert (prepared.label, prepared.dropped["day"]) == ("attack_cat", "timestamp")
    assert "proto" in prepared.inputs.names
    assert prepared.split["rows"]["unlabelled"] == 10


def test_a_model_scores_a_partitioned_folder_as_it_scores_the_file(run, flows, flows_csv, tmp_path):
    flows.to_parquet(tmp_path, partition_cols=["attack_cat", "proto"])
    assert (
        distsec.evaluate(run, tmp_path)["confusion"]
        == distsec.evaluate(run, flows_csv)["confusion"]
    )


def test_partitions_with_equal_stored_cells_are_no_copies(flows, tmp_path):
    table = flows[["duration", "packets"]][:100]
    pd.concat([table.assign(site="a"), table.assign(site="b")]).to_parquet(
        tmp_path, partition_cols=["site"]
    )
    assert sum(map(len, reading(tmp_path)())) == 200


def copy_into(root, table, *folders):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        table.to_csv(root / folder / "flows.csv", index=False)


def test_a_table_that_is_filed_under_two_days_counts_once(flows, tmp_path):
    copy_into(tmp_path, flows, "day=9", "day=10")
    assert sum(map(len, reading(tmp_path)())) == len(flows)


@pytest.mark.parametrize("column", ["day", "export"])
def test_private_training_refuses_a_copy_in_another_partition(flows, tmp_path, column):
    copy_into(tmp_path, flows, f"{column}=1", f"{column}=2")
    with pytest.raises(distsec.InputError, match="would count twice"):
        read_examples(TrainOptions.parse(data=tmp_path, out="-", classes=CLASSES))


def test_a_small_first_partition_does_not_decide_what_a_column_holds(flows, tmp_path):
    frame = flows.assign(gateway=flows["src_ip"], ticket=flows.index.map("case-{}x".format))
    frame.loc[:9, "gateway"] = None
    copy_into(tmp_path, frame[:10], "site=a")
    copy_into(tmp_path, frame[10:], "site=b")
    dropped = prepare(TuneOptions.parse(data=tmp_path, out="-")).dropped
    assert (dropped["gateway"], dropped["ticket"]) == ("address", "row id")


def test_a_run_does_not_resume_with_other_folder_cells(flows, tmp_path):
    copy_into(tmp_path / "in", flows[:600], "site=a")
    options = {"out": tmp_path / "run", "trials": 1, "features": "all", "resume": True}
    with tuning_in_this_thread():
        first = distsec.tune(tmp_path / "in", **options)
        assert distsec.tune(tmp_path / "in", **options)["seconds"] == first["seconds"]
        with pytest.raises(distsec.InputError, match="not what the run began with"):
            distsec.tune(tmp_path / "in/site=a/flows.csv", **options)

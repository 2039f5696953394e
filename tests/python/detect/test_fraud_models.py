"""The shipped model, training, and users' own models in process."""

import gzip
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from onnx import TensorProto, helper
from pyarrow import csv, parquet
from typer.testing import CliRunner

from fincrime_graph.cli import app
from fincrime_graph.detect.fraud import SCORES, open_scorer, training, trees
from fincrime_graph.detect.fraud.features import FEATURES, features
from fincrime_graph.detect.fraud.labelled import read_labelled
from fincrime_graph.detect.fraud.model import LOOK_BACK, SHIPPED, Model
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.errors import Refusal
from fincrime_graph.synthetic import Bank, card_stream

STREAM = card_stream(Bank(1_000, seed=9).cards(), 40_000, seed=9)
IS_FRAUD = STREAM["is_fraud"].to_numpy()


def own_model(*nodes, width=1, initializers=(), **notes):
    rows = helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, width])
    graph = helper.make_graph(
        nodes, "own", [rows], [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)], initializers
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    helper.set_model_props(model, {"features": "amount"} | notes)
    return model.SerializeToString()


def with_amounts(*amounts):
    column = pa.array(map(Decimal, amounts), STREAM.field("amount").type)
    return STREAM[: len(amounts)].drop_columns("amount").append_column("amount", column)


def node(operator, *more, **options):
    return helper.make_node(operator, ["x", *more], ["y"], **options)


def test_the_shipped_model_finds_fraud_that_it_has_not_seen():
    scores = open_scorer(Settings()).score(STREAM)
    is_flagged = scores["is_fraud"].to_numpy()
    assert scores.schema == SCORES
    assert scores["model"][0].as_py().startswith("synthetic-cards@")
    assert IS_FRAUD[is_flagged].mean() > 0.6 and is_flagged[IS_FRAUD].mean() > 0.35
    assert SHIPPED.stat().st_size < 200_000


def test_onnxruntime_is_told_to_report_nothing_before_it_loads():
    program = """if True:
        import os, sys
        def check(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                os._exit(0 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 1)
        sys.addaudithook(check)
        import fincrime_graph.detect.stream.worker, fincrime_graph.detect.fraud.model
        sys.exit("onnxruntime was not imported")"""
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"ORT_DISABLE_TELEMETRY": "0"}, check=True
    )
    # It gives no way to ask, but a release that had dropped the variable would lack its name.
    libraries = Path(find_spec("onnxruntime").origin).parent.glob("capi/onnxruntime_pybind11_state*")
    assert any(b"ORT_DISABLE_TELEMETRY" in library.read_bytes() for library in libraries)


def test_the_onnx_file_scores_as_the_trees_that_were_fitted():
    matrix = features(STREAM[:10_000], None, LOOK_BACK)
    booster = trees.fit(matrix, IS_FRAUD[:10_000])
    scores = Model(trees.as_onnx(booster, {}), "model").predict(matrix)
    np.testing.assert_allclose(scores, booster.predict(matrix, num_threads=1), atol=1e-5)


def test_figures_are_those_worked_out_by_hand():
    scores, is_fraud = np.array([0.9, 0.8, 0.8, 0.4, 0.2, 0.1]), np.array([1, 1, 0, 1, 0, 0], bool)
    result = training.measure("", "", scores, 0.5, is_fraud)
    assert (result.precision, result.recall) == (2 / 3, 2 / 3)
    assert result.average_precision == pytest.approx((1 + 2 / 3 + 3 / 4) / 3)
    assert training.best_threshold(scores, is_fraud) == pytest.approx(0.3)


def test_held_out_labels_do_not_reach_the_model():
    events = STREAM[:20_000]
    flipped = np.where(np.arange(20_000) < 16_000, IS_FRAUD[:20_000], ~IS_FRAUD[:20_000])
    other = events.drop_columns("is_fraud").append_column("is_fraud", pa.array(flipped))
    first, second = (training.train(each, "model", LOOK_BACK, {}) for each in (events, other))
    assert first.content == second.content
    model, *baselines = first.results
    assert model.average_precision > max(each.average_precision for each in baselines)
    assert second.results[0].recall < 0.05


def test_the_command_trains_on_the_generator_or_on_a_file(tmp_path):
    def train(*more):
        result = CliRunner().invoke(app, ["stream", "train", "--output", str(tmp_path / "own.onnx"), *more])
        assert result.exit_code == 0, result.output
        assert Model.read(tmp_path / "own.onnx").version in result.output
        return result.output

    assert "Measured on synthetic data" in train("--events", "20000")
    parquet.write_table(STREAM[:20_000], tmp_path / "labelled.parquet")
    output = train(str(tmp_path / "labelled.parquet"), "--look-back-minutes", "30")
    assert "Wrote own@" in output and "ynthetic" not in output
    assert open_scorer(Settings(model=str(tmp_path / "own.onnx"))).look_back.total_seconds() == 1_800


def test_a_labelled_file_reads_the_same_in_each_format_and_order(tmp_path):
    events = STREAM[:200].drop_columns("fraud_kind")
    sent = pa.concat_tables([events[100:], events])
    csv.write_csv(sent, tmp_path / "a.csv")
    parquet.write_table(sent, tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(sent.to_pylist()) + b"\n")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress((tmp_path / "a.jsonl").read_bytes()))
    for name in ("a.csv", "a.parquet", "a.jsonl", "a.jsonl.gz"):
        assert (
            read_labelled(tmp_path / name, None).select(events.column_names).to_pylist() == events.to_pylist()
        )


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        (
            "a.csv",
            "ts,account_id,transaction_id,amount\n2024-01-01,A,T,1\n",
            "lacks the required column is_fraud",
        ),
        (
            "a.csv",
            "ts,account_id,transaction_id,amount,is_fraud\n2024-01-01,A,T,1,maybe\n",
            "line 2: is_fraud is not",
        ),
        ("a.csv", "ts,account_id,transaction_id,amount,is_fraud\n2024-01-01,A,T,1,yes\n", "needs 10 frauds"),
        (
            "a.jsonl",
            '\n{"ts": "2024-01-01", "account_id": 1, "transaction_id": 1, "amount": 1}',
            "line 2: is_fraud",
        ),
        ("a.jsonl", "", "has no transactions"),
    ],
)
def test_a_file_that_cannot_train_is_refused(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text)
    with pytest.raises(Refusal, match=problem):
        training.train(read_labelled(tmp_path / name, None), "model", LOOK_BACK, {})


def test_a_users_model_takes_the_features_and_threshold_that_it_names(tmp_path):
    path = tmp_path / "own.onnx"
    path.write_bytes(own_model(node("Softsign"), threshold="0.75"))
    events = with_amounts(-1, -3, 9)
    scores = open_scorer(Settings(model=str(path))).score(events).to_pydict()
    assert (scores["score"], scores["is_fraud"]) == ([0.5, 0.75, 0.9], [False, False, True])
    assert open_scorer(Settings(model=str(path), fraud_threshold=0.4)).score(events)["is_fraud"][0].as_py()


def test_a_transaction_that_a_model_fails_on_gets_the_fallbacks_score(tmp_path):
    (tmp_path / "own.onnx").write_bytes(own_model(node("Div", "x")))
    settings, events = Settings(model=str(tmp_path / "own.onnx")), with_amounts(5, 0)
    good, failed = open_scorer(settings).score(events).to_pylist()
    assert good["score"] == 1 and good["model"].startswith("own@")
    assert failed == open_scorer(Settings()).score(events).to_pylist()[1]
    with pytest.raises(Refusal, match="not from 0 to 1, and no fallback"):
        open_scorer(replace(settings, fallback_model="none")).score(events)


def test_an_unsafe_or_unfit_model_is_refused_at_the_start():
    outside = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value="weights.bin")
    constant = helper.make_node("Constant", [], ["w"], value=outside)
    inner = helper.make_graph([constant], "inner", [], [])
    cases = [
        (pickle.dumps({"model": 1}), "pickle is never loaded"),
        (b"", "not an ONNX file"),
        (own_model(node("Mul", "w"), initializers=[outside]), "keeps data in another file"),
        (own_model(node("If", then_branch=inner, else_branch=inner)), "keeps data in another file"),
        (own_model(node("Gelu", domain="com.microsoft")), "a custom one or a loop"),
        (own_model(node("Loop")), "a custom one or a loop"),
        (own_model(node("ZipMap", classlabels_strings=["fraud", "ok"])), "not fraud last"),
        (own_model(node("Sigmoid"), name="é").replace("é".encode(), b"\xe9 "), "not UTF-8"),
        (own_model(node("Nothing")), "cannot be loaded"),
        (own_model(node("Sigmoid"), width=5), "fails on rows of 1 features"),
        (own_model(node("Sigmoid"), width=3, features=",".join(FEATURES[:3])), "does not give one score"),
        (own_model(node("Sigmoid"), features="age"), "the feature 'age'"),
        (own_model(node("Sigmoid"), threshold="nan"), "has a threshold that"),
        (own_model(node("Identity")), "not from 0 to 1"),
    ]
    for content, problem in cases:
        with pytest.raises(Refusal, match=problem):
            Model(content, "own.onnx")

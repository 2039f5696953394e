import random
from collections import Counter
from itertools import combinations
from xml.etree import ElementTree

import duckdb
import pyarrow as pa
import pytest
from pyarrow import csv

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.evaluation.accuracy import Accuracy
from fincrime_graph.resolve.evaluation.plot import svg
from fincrime_graph.resolve.evaluation.report import evaluate
from fincrime_graph.resolve.resolution.run import read_decisions
from fincrime_graph.synthetic import Bank

SVG = "{http://www.w3.org/2000/svg}"


def warehouse(entities, matches):
    """`entities` gives each customer's entity. A match is (ruleset, left_key, right_key, score, route)."""
    con = duckdb.connect()
    con.execute(
        """create schema config; create schema graph; create schema matching; create schema resolution;
        create table config.rulesets as from (
            values ('merge', 'customer', 'customer', 0.7, 0.8), ('link', 'customer', 'derived_entity', 0.7, 0.8)
        ) as _ (ruleset, source_type, target_type, review_threshold, auto_threshold);
        create table resolution.entity_members (record_key text, entity_id int);
        create table matching.matches (ruleset text, left_key text, right_key text, score double, route text)"""
    )
    con.executemany("insert into resolution.entity_members values (?, ?)", list(entities.items()))
    if matches:
        con.executemany("insert into matching.matches values (?, ?, ?, ?, ?)", matches)
    con.execute(
        """create table graph.customer as select record_key from resolution.entity_members;
        create table graph.derived_entity as select 'a:payee' as record_key;
        create table graph.account as select unnest(['b:1', 'b:account']) as record_key"""
    )
    return con


@pytest.fixture
def report(tmp_path):
    def report(text, ruleset="merge", con=None):
        (path := tmp_path / "labels.csv").write_text(text)
        matches = [
            ("merge", "b:1", "b:2", 0.8, "auto"),
            ("merge", "b:1", "b:3", 0.9, "review"),
            ("merge", "b:4", "b:5", 0.75, "review"),
            ("link", "b:1", "a:payee", 0.9, "auto"),
        ]
        entities = {"b:1": 1, "b:2": 1, "b:3": 3, "b:4": 4, "b:5": 5}
        return evaluate(con or warehouse(entities, matches), path, ruleset)

    return report


PARTIES = "record_key,party_id\nb:1,x\nb:2,x\nb:3,y\nb:4,y\n"


def test_unlabelled_matches_count_as_load_and_not_as_errors(report):
    result = report(PARTIES)
    rows = {t: (o.accuracy.precision, o.accuracy.recall, o.to_review) for t, o in result.by_threshold.items()}
    assert [rows[t] for t in (0.7, 0.8, 0.85, 0.95)] == [
        (0.5, 0.5, 0),
        (0.5, 0.5, 1),
        (0, 0, 2),
        (None, 0, 3),
    ]
    assert (result.as_routed.accuracy.precision, result.as_routed.to_review) == (1, 2)
    assert result.scored.recall == 0.5
    assert result.entities == Accuracy(predicted=1, true=2, correct=1)


@pytest.mark.parametrize("seed", range(5))
def test_both_kinds_of_labels_agree_with_listing_every_pair(report, seed):
    dice = random.Random(seed)
    keys = sorted(f"b:{n}" for n in range(16))
    entities = {key: dice.randrange(6) for key in keys}
    scores = {pair: dice.randrange(70, 101) / 100 for pair in dice.sample(list(combinations(keys, 2)), 40)}
    parties = {key: dice.randrange(4) for key in keys[:12]}
    verdicts = {(a, b): parties[a] == parties[b] for a, b in combinations(parties, 2)}
    con = warehouse(entities, [("merge", *pair, score, "auto") for pair, score in scores.items()])

    by_party = report("record_key,party_id\n" + "".join(f"{k},{p}\n" for k, p in parties.items()), con=con)
    pairs = "".join(f"{b},{a},{verdict}\n" for (a, b), verdict in verdicts.items())
    assert report("left_key,right_key,is_match\n" + pairs, con=con) == by_party

    def listed(called):
        called = [verdicts[pair] for pair in called if pair in verdicts]
        return Accuracy(len(called), sum(verdicts.values()), sum(called))

    assert by_party.entities == listed((a, b) for a, b in verdicts if entities[a] == entities[b])
    for threshold, outcome in by_party.by_threshold.items():
        assert outcome.accuracy == listed(pair for pair, score in scores.items() if score >= threshold)
        assert outcome.to_review == sum(score < threshold for score in scores.values())


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_report(report):
    saved = "\ufeffSample\r\nParty ID;Note;Record Key\r\nx;;b:1\r\n;;\r\nx;ok; b:2\r\ny;;b:3\r\ny;;b:4\r\nx;;b:1\r\n"
    assert report(saved) == report(PARTIES)
    clean = report("left_key,right_key,is_match\nb:1,b:2,true\nb:1,b:3,false\n")
    assert report("Left Key,Right Key,Is Match\nb:2,b:1,YES\nb:1,b:2,1\nb:1,b:3,n\n") == clean


def test_rejections_alone_can_train_but_not_evaluate(report, tmp_path):
    with pytest.raises(Refusal, match="no true pair"):
        report("left_key,right_key,is_match\nb:1,b:2,no\n")
    con = warehouse({"b:1": 1, "b:2": 1}, [])
    read_decisions(con, tmp_path / "labels.csv")
    assert con.sql("select is_match from labels").fetchall() == [(False,)]


def test_a_linking_ruleset_counts_only_pairs_across_its_types(report):
    result = report(PARTIES + "a:payee,x\n", "link")
    assert (result.scored, result.entities) == (Accuracy(predicted=1, true=2, correct=1), None)
    with pytest.raises(Refusal, match="line 2: both records are of one type"):
        report("left_key,right_key,is_match\nb:1,b:2,true\n", "link")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs either the columns"),
        ("left_key,right_key,is_match\n", "has no pairs"),
        ("key,party\nb:1,x\n", "needs either the columns"),
        ("record_key,party_id\n", "no true pair"),
        ("record_key,party_id\nb:1,x\nb:2,y\n", "no true pair"),
        (PARTIES + "Secret,x\n", "line 6: record_key is not the key of a published customer"),
        (PARTIES + "b:account,x\n", "line 6: record_key is not the key"),
        (PARTIES + ",x\n", "line 6: record_key is not the key"),
        (PARTIES + "b:5,\n", "line 6: party_id is empty"),
        (PARTIES + "b:2,Secret\n", "line 6: line 3 gives this record another party_id"),
        (
            "left_key,right_key,is_match\nSecret,b:1,1\nb:1,,1\n",
            "line 2: left_key is not.*\n.*line 3: right_key",
        ),
        ("left_key,right_key,is_match\nb:1,b:1,1\n", "line 2: both keys are the same"),
        ("left_key,right_key,is_match\nb:1,b:2,Secret\n", "line 2: is_match is neither"),
        ("left_key,right_key,is_match\nb:1,b:2,1\nb:2,b:1,0\n", "line 3: line 2 says the opposite"),
    ],
)
def test_bad_labels_are_refused_by_line_without_their_values(report, text, message):
    with pytest.raises(Refusal, match=message) as refusal:
        report(text)
    assert "Secret" not in str(refusal.value)


def test_an_unknown_ruleset_is_refused_with_the_known_ones(report):
    with pytest.raises(Refusal, match="Choose from link, merge"):
        report(PARTIES, "other")


def test_the_plot_has_a_point_for_each_defined_value(report):
    def points(result):
        lines = ElementTree.fromstring(svg(result)).iter(f"{SVG}polyline")
        return [[float(point.split(",")[1]) for point in line.get("points").split()] for line in lines]

    precision, recall, load = points(report(PARTIES))
    assert precision == [100, 100, 100, 200, 200]
    assert recall == [100] * 3 + [200] * 6
    assert load == [200, 200, 160, 120, 120, 80, 80, 80, 80]
    assert points(report(PARTIES, con=warehouse({f"b:{n}": n for n in range(5)}, [])))[0] == []


def test_the_command_measures_a_published_run(project, tmp_path):
    bank = Bank(400, seed=3)
    project.run(bank.land(project.landing, 0, tables=["customers"]))
    csv.write_csv(bank.truth(), labels := tmp_path / "labels.csv")
    parties = dict(zip(*map(pa.ChunkedArray.to_pylist, bank.truth().columns), strict=True))
    true = sum(n * (n - 1) // 2 for n in Counter(parties.values()).values())
    matches = project.query(
        "select left_key, right_key from matching.matches where ruleset = 'customer_customer'"
    )
    scored = sum(parties[left] == parties[right] for left, right in matches)

    output = project.fcg("evaluate", labels, "--plot", tmp_path / "plot.svg").stdout
    assert scored and f"{scored} of {true} true pairs" in output
    assert "Entities: precision" in output
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag == f"{SVG}svg"

    before = labels.read_bytes()
    assert "End its name in .svg" in project.fcg("evaluate", labels, "--plot", labels, ok=False).stderr
    assert labels.read_bytes() == before

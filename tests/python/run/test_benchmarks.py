import random
import shlex
import sys
from itertools import combinations

import pyarrow as pa
import pytest
import typer
from benchmarks import accuracy, commands, datasets, delta
from benchmarks.contest import Contest, run_peer
from benchmarks.measure import measure
from benchmarks.scoring import score

from fincrime_graph.cli import app
from fincrime_graph.resolve.evaluation.accuracy import Accuracy
from fincrime_graph.synthetic import Bank


def tables(parties, entities):
    ids = [str(n) for n in range(len(parties))]
    labelled = pa.table({"customer_id": ids, "party_id": parties, "held_out": [p % 2 == 1 for p in parties]})
    return labelled, pa.table({"customer_id": ids, "entity_id": entities})


@pytest.mark.parametrize("seed", range(5))
def test_counting_equals_listing_the_pairs(seed):
    dice = random.Random(seed)
    parties, entities = ([dice.randrange(8) for _ in range(40)] for _ in range(2))
    scores = score(*tables(parties, entities))
    for part, remainders in {"all": (0, 1), "tuning": (0,), "held out": (1,)}.items():
        predicted = true = correct = 0
        for a, b in combinations(range(40), 2):
            share = sum(parties[record] % 2 in remainders for record in (a, b)) / 2
            predicted += share * (entities[a] == entities[b])
            true += share * (parties[a] == parties[b])
            correct += share * (entities[a] == entities[b] and parties[a] == parties[b])
        assert scores[part] == Accuracy(predicted, true, correct)


@pytest.mark.parametrize("rows", [[0, 1], [0, 1, 1], [0, 1, 2, 2]])
def test_clusters_that_lose_or_repeat_a_record_are_not_scored(rows):
    labelled, clusters = tables([0, 0, 1], [0, 0, 1])
    with pytest.raises(ValueError, match="of 3 records"):
        score(labelled, clusters.take(rows))


def test_one_perfect_score_does_not_make_the_mean_ratio_zero():
    def result(ours, peer):
        return Contest({"all": Accuracy(ours, 100, ours)}, None, {}, {"all": Accuracy(peer, 100, peer)}, None)

    rows = accuracy.table({"febrl3": result(100, 100), "fake_1000": result(100, 96)}, "all")
    assert [row["ratio"] for row in rows] == ["1.00", "0.24", "0.49"]


def test_peak_memory_is_the_measured_process_alone():
    ballast = b"x" * 300_000_000
    assert 0.1 < measure([sys.executable, "-c", "b'x' * 100_000_000"]).peak_gb < 0.2 < len(ballast) / 1e9


def leaves(command, *words):
    if not hasattr(command, "commands"):
        return [words]
    return [leaf for name, each in command.commands.items() for leaf in leaves(each, *words, name)]


def test_every_command_is_timed():
    timed = [
        shlex.split(line) for line in (*commands.COMMANDS.values(), *commands.ELSEWHERE, *commands.UNTIMED)
    ]
    every = leaves(typer.main.get_command(app))
    assert ("review", "list") in every
    assert [leaf for leaf in every if not any(tuple(words[: len(leaf)]) == leaf for words in timed)] == []


def test_absent_sets_are_skipped_with_the_reason(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(datasets, "DATA", tmp_path)
    assert datasets.available(["febrl3", "generated"]) == ["generated"]
    assert "febrl3: the public data sets are not in ../shared" in capsys.readouterr().out


def peer_f1(name, labelled, folder):
    pytest.importorskip("splink", reason="the bench extra is not installed")
    datasets.write_customers(labelled, folder / "customers.csv")
    assert "party_id" not in (folder / "customers.csv").read_text()
    _, clusters = run_peer(name, folder / "customers.csv", folder / "clusters.parquet")
    return score(labelled, clusters)["all"].f1


def test_splink_resolves_a_generated_bank(tmp_path):
    assert peer_f1("generated", datasets.generated(5_000, seed=1), tmp_path) > 0.95


@pytest.mark.parametrize(
    ("name", "least"), [("fake_1000", 0.95), ("chicago_ece", 0.93), ("patstat_nl", 0.92)]
)
def test_peers_stay_tuned(shared, tmp_path, name, least):
    assert peer_f1(name, datasets.load(name), tmp_path) > least


def test_splinks_incremental_route_follows_the_extracts(tmp_path):
    pytest.importorskip("splink", reason="the bench extra is not installed")
    bank = Bank(5_000, seed=1, change=0.3)
    for offset in range(2):
        day = bank.land(tmp_path, offset, tables=["customers"])
        _, clusters = delta.run_incremental(tmp_path / "bank" / str(day) / "customers.csv", tmp_path)
        assert score(delta.labelled(bank.truth(offset)), clusters)["all"].f1 > 0.95

"""Decisions on one published date, through the library. test_review_runs.py follows them through runs."""

import csv
import io
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import duckdb
import pytest

from dbt_project import ROOT, DbtProject
from fincrime_graph.errors import Refusal
from fincrime_graph.review import evidence, status
from fincrime_graph.review.desk import Conflict, Reviewer, open_desk, position
from fincrime_graph.review.imports import import_decisions
from fincrime_graph.review.queue import Kind, Queue, State
from fincrime_graph.review.record import decision_log
from fincrime_graph.review.tables import EXAMINED_COLUMNS
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.queries import no_rows
from review_support import D1, Office, key, land, rows, verdicts

HEADER = "left_key,right_key,decision,decided_by,decided_at,reason\n"


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """Confirming a hit, and a merge, take two people here."""
    project = DbtProject(tmp_path_factory.mktemp("review"))
    project.write(
        "seeds/review/approvals.csv", "subject,action,second_approver\nhit,approve,true\nmatch,merge,true\n"
    )
    land(project, D1)
    project.land("icij", D1, "nodes-entities.csv", "node_id,name\n7,Tervalon Petrochemical Ltd\n")
    project.run(D1)
    with open_desk(project.warehouse) as desk:
        yield project, Office(project.warehouse, desk)


@pytest.fixture
def office(bank):
    shutil.rmtree(bank[1].root / "ledger", ignore_errors=True)
    return bank[1]


def edges(office, edge_type, one, other):
    ends = "join graph.nodes a on a.node_id = source_node_id join graph.nodes b on b.node_id = target_node_id"
    where = f"edge_type = '{edge_type}' and a.record_key = '{key(one)}' and b.record_key = '{key(other)}'"
    return len(rows(office.root, f"from graph.edges {ends} where {where}"))


def queue(office, columns="left_key, right_key", **filters):
    return rows(office.root, f"select {columns} from ({Queue(**filters).query})")


def imported(office, tmp_path, text, **options):
    (tmp_path / "old.csv").write_text(text)
    return import_decisions(office.root, ROOT, tmp_path / "old.csv", **options)


def test_a_decision_shows_at_once_and_an_undo_restores_what_was_before(office):
    assert (edges(office, "similar_to", "C", "D"), edges(office, "similar_to", "B1", "B2")) == (0, 1)
    office.decide("approve", "D", "C")
    office.decide("reject", "B1", "B2")
    assert (edges(office, "similar_to", "C", "D"), edges(office, "similar_to", "B1", "B2")) == (1, 0)
    office.undo(office.decide("reject", "C", "D", user="bo"))
    assert verdicts(office.root) == {"C D": True, "B1 B2": False}
    log = decision_log(office.root, ["bank:D", "bank:C"]).to_pylist()
    assert [(row["action"], row["decided_by"], row["state"]) for row in log] == [
        ("approve", "ann", "standing"),
        ("reject", "bo", "past"),
        ("undo", "ann", "past"),
    ]


def test_clearing_a_hit_takes_it_off_the_queue_and_out_of_the_graph(office):
    pair = ("bank:H1", "ofac:1")
    assert pair in queue(office, kind=Kind.hit) and edges(office, "screening_hit", *pair) == 1
    cleared = office.decide("reject", "ofac:1", "H1")
    assert pair not in queue(office) and edges(office, "screening_hit", *pair) == 0
    assert queue(office, state=State.rejected, ruleset="OFAC") == [pair]
    office.undo(cleared)
    assert queue(office, key="ofac:1") == [pair]


def test_one_decision_settles_the_link_and_the_hit_of_a_leak(office):
    assert sorted(queue(office, "kind", key="icij:7")) == [("hit",), ("match",)]
    office.decide("reject", "G", "icij:7")
    assert queue(office, "status", key="icij:7", state=State.all) == [("rejected",)] * 2


def test_a_contradiction_through_a_chain_names_what_to_undo(office):
    for pair in ("CD", "DE"):
        office.decide("approve", *pair)
    with pytest.raises(Refusal, match="Undo 2 or 1 first"):
        office.decide("reject", "C", "E")
    office.decide("reject", "F", "C")
    with pytest.raises(Refusal, match="decision 3 keeps apart"):
        office.decide("approve", "E", "F")
    assert position(office.root) == 3


def test_a_split_supersedes_the_approvals_that_it_cuts(office):
    office.decide("approve", "A1", "C")
    office.decide("approve", "C", "D")
    split = office.decide("split", "C", "D")
    assert verdicts(office.root) == {f"A{n} {out}": False for n in "123" for out in "CD"} | {"C D": True}
    office.undo(split)
    assert verdicts(office.root) == {"A1 C": True, "C D": True}


def test_a_merge_joins_whole_entities_once_a_second_person_agrees(office):
    office.decide("split", "A3")
    assert office.decide("merge", "A1", "B1").is_proposal and not any(verdicts(office.root).values())
    assert queue(office, "awaiting, proposed_by", state=State.awaiting) == [("merge", "ann")]
    with pytest.raises(Refusal, match="Another person"):
        office.decide("merge", "A1", "B1", user=" ANN")
    assert office.decide("merge", "B1", "A1", user="bo").proposed_by == "ann"
    assert {pair for pair, is_match in verdicts(office.root).items() if is_match} == {
        "A1 A2",
        "A1 B1",
        "B1 B2",
    }
    assert queue(office, state=State.awaiting) == []


def test_a_withdrawn_or_overruled_proposal_cannot_be_seconded(office):
    office.undo(office.decide("approve", "H1", "ofac:1"))
    assert office.decide("approve", "H1", "ofac:1", user="bo").is_proposal
    assert not office.decide("reject", "H1", "ofac:1").is_proposal
    assert office.decide("approve", "H1", "ofac:1").is_proposal
    assert verdicts(office.root) == {"H1 ofac:1": False}


def test_of_two_reviewers_on_one_pair_one_gets_a_conflict(office):
    with ThreadPoolExecutor(2) as pool:
        tries = [
            pool.submit(office.decide, action, "C", "D", user=user, looked_at=0)
            for action, user in (("approve", "ann"), ("reject", "bo"))
        ]
    assert sorted(isinstance(each.exception(), Conflict) for each in tries) == [False, True]
    assert office.decide("approve", "E", "F", user="cy", looked_at=0).decision_id == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("approve", "C", "C"), "Both keys"),
        (("approve", "C", "nobody'); --"), "second key"),
        (("approve", "ofac:1", "ofac:2"), "nothing to decide"),
        (("merge", "H1", "ofac:1"), "Only customers"),
        (("split", "C"), "no other records"),
        (("split", "A1", "B1"), "not in one entity"),
        (("split", "ofac:1"), "published customers"),
    ],
)
def test_what_cannot_be_decided_is_refused(office, command, message):
    with pytest.raises(Refusal, match=message):
        office.decide(*command)
    assert position(office.root) == 0


@pytest.mark.parametrize(
    ("user", "reason"), [(" ", "why"), ("ann", " "), ("a\udc80", "why"), ("ann", "\udc80")]
)
def test_a_decision_needs_a_user_and_a_reason(user, reason):
    with pytest.raises(Refusal):
        Reviewer(user, reason, 0)


@pytest.mark.parametrize("seed", range(2))
def test_decisions_are_refused_exactly_when_a_plain_model_finds_a_contradiction(office, seed):
    def is_consistent(state):
        groups = {name: {name} for name in "CDEF"}
        for one, other in (pair.split() for pair, is_match in state.items() if is_match):
            groups |= dict.fromkeys(joined := groups[one] | groups[other], joined)
        return all(is_match or pair[-1] not in groups[pair[0]] for pair, is_match in state.items())

    dice, state, made = random.Random(seed), {}, {}
    for _ in range(25):
        pair, action = (
            " ".join(dice.choice(list(combinations("CDEF", 2)))),
            dice.choice(["approve", "reject", "undo"]),
        )
        if action == "undo" and not made.get(pair):
            continue
        verdict = made[pair][-1][1] if action == "undo" else action == "approve"
        after = {
            name: is_match for name, is_match in (state | {pair: verdict}).items() if is_match is not None
        }
        try:
            if action == "undo":
                office.undo(made[pair][-1][0])
                made[pair].pop()
            else:
                decision = office.decide(action, *pair.split())
                made.setdefault(pair, []).append((decision, state.get(pair)))
        except Refusal:
            assert not is_consistent(after)
        else:
            state = after
            assert is_consistent(state)
    assert verdicts(office.root) == state


def test_a_rejection_holds_across_both_entities_unless_a_pair_has_its_own_verdict():
    scored = """
        select 'r' as ruleset, 'customer' as left_type, 0.5 as score, '{}' as evidence, * from (values
            ('a2', 'customer', 'b2', 'review'), ('a2', 'customer', 'c', 'review'), ('a1', 'customer', 'a2', 'auto'),
            ('a2', 'derived_entity', 'x', 'auto'), ('a3', 'derived_entity', 'x', 'review'),
            ('b1', 'derived_entity', 'x', 'auto')
        ) as given(left_key, right_type, right_key, route)"""
    decided = f"""
        select 'customer' as left_type, 1 as decision_id, true as is_present, * from (values
            ('a1', 'customer', 'b1', false), ('a1', 'derived_entity', 'x', false), ('a3', 'derived_entity', 'x', true)
        ) as given(left_key, right_type, right_key, is_match)
        union all by name {no_rows(EXAMINED_COLUMNS)}"""
    groups = "select record_key, record_key[1] as group_key from unnest(split('a1 a2 a3 b1 b2', ' ')) t(record_key)"
    found = duckdb.sql(
        f"select left_key || right_key, status from ({status.matches(scored, decided, groups)})"
    )
    assert sorted(found.fetchall()) == [
        ("a1a2", "accepted"),
        ("a1b1", "rejected"),
        ("a1x", "rejected"),
        ("a2b2", "rejected"),
        ("a2c", "pending"),
        ("a2x", "rejected"),
        ("a3x", "accepted"),
        ("b1x", "accepted"),
    ]


def test_the_digest_of_a_hit_is_the_same_in_every_release(office):
    """Were it to change, every cleared hit of every bank would reopen."""
    pair = "select 'customer' left_type, 'bank:H1' left_key, 'list_entry' right_type, 'ofac:1' right_key"
    assert rows(office.root, f"select now.particulars from ({evidence.observed(pair)})") == [
        ("d510abcdf70ad7eaea54462f7ff1283b",)
    ]


def test_an_import_keeps_who_and_when_and_is_not_repeated(office, tmp_path):
    text = (
        "Old decisions\n\nLeft Key;Right Key;Decision;Reviewer;Date;Comment\n"
        "bank:D;BANK:C;Rejected;eve;02/03/2019;first look\n"
        "bank:C;bank:D;approve;eve;23/03/2019 09:30;second look\n;;;;;\n"
        "bank:E;bank:gone;TRUE;eve;1/4/2019;\nbank:E;bank:F;no;eve;1/4/2019;\n"
    )
    office.decide("approve", "E", "F")
    result = imported(office, tmp_path, text)
    assert (result.added, result.superseded, result.absent) == (4, 2, 1)
    assert verdicts(office.root) == {"C D": True, "E gone": True, "E F": True}
    last = decision_log(office.root, ["bank:C", "bank:D"]).to_pylist()[-1]
    assert (last["decided_by"], last["decided_at"][:16], last["reason"]) == (
        "eve",
        "2019-03-23T09:30",
        "second look",
    )
    office.desk.undo(last["decision_id"], office.by())
    assert imported(office, tmp_path, text).repeated == 4 and "C D" not in verdicts(office.root)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("E,bank:F,approve,eve,2019-01-01,", "line 3: the first key"),
        ("bank:E,ofca:1,reject,eve,2019-01-01,", "line 3: the second key"),
        ("bank:E,bank:E,approve,eve,2019-01-01,", "same"),
        ("ofac:1,ofac:2,reject,eve,2019-01-01,", "no ruleset or list"),
        ("bank:E,bank:F,maybe,eve,2019-01-01,", "neither approve nor reject"),
        ("bank:E,bank:F,approve,,2019-01-01,", "decided_by is empty"),
        ("bank:E,bank:F,approve,eve,soon,", "decided_at is empty or"),
        ("bank:E,bank:F,approve,eve,2999-01-01,", "future"),
        ("bank:E,bank:F,approve,eve,02/03/2019,", "ambiguous"),
        ("bank:D,bank:C,reject,eve,2019-01-01,", "line 2 says the opposite"),
        ("bank:H1,ofac:1,approve,eve,2019-01-01,", "requires two people"),
        ("bank:D,bank:E,approve,eve,2019-01-01,\nbank:C,bank:E,reject,eve,2019-01-02,", "line 4 keeps apart"),
    ],
)
def test_one_bad_row_stops_a_whole_import(office, tmp_path, lines, message):
    with pytest.raises(Refusal, match=message):
        imported(office, tmp_path, f"{HEADER}bank:C,bank:D,approve,eve,2019-01-01,\n{lines}\n")
    assert position(office.root) == 0


def test_cleared_hits_are_only_of_list_entries(office, tmp_path):
    header = "record_key,list_key,cleared_by,cleared_at\n"
    with pytest.raises(Refusal, match="neither key"):
        imported(office, tmp_path, f"{header}bank:C,bank:D,eve,2019-01-01\n", cleared_hits=True)
    with pytest.raises(Refusal, match="no column decided_by, decided_at"):
        imported(office, tmp_path, "record_key,list_key\nbank:H1,ofac:1\n", cleared_hits=True)
    imported(office, tmp_path, f"{header}bank:H1,ofac:1,eve,2019-01-01\n", cleared_hits=True)
    assert queue(office, state=State.rejected) == [("bank:H1", "ofac:1")]


def test_the_commands(bank, office):
    fcg, who = bank[0].fcg, ("--user", "analyst", "--reason", "=met them at Zanzibar")
    listed = json.loads(fcg("review", "list", "--kind", "hit", "--limit", 1, "--format", "json").stdout)
    assert [(row["left_label"], row["right_key"]) for row in listed] == [("Arkady Velmoret", "ofac:1")]
    fcg("review", "approve", "bank:D", "bank:C", *who)
    assert "supersedes decision 1" in fcg("review", "reject", "bank:C", "bank:D", *who).stdout
    assert "no decision 9" in fcg("review", "undo", 9, *who, ok=False).stderr
    fcg("review", "erase-reason", 1, "--user", "admin")
    log = csv.DictReader(io.StringIO(fcg("review", "log", "bank:C", "--format", "csv").stdout))
    assert [row["reason"] for row in log] == ["", "'=met them at Zanzibar"]
    with open_ledger(office.root) as ledger:
        assert ledger.problems() == []

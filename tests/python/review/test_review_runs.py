"""Decisions through real runs: from an import before the first, over changed records, to a rewind."""

import shutil

import pytest

from dbt_project import DbtProject
from fincrime_graph.errors import Refusal
from fincrime_graph.review.desk import open_desk
from fincrime_graph.review.handling import Handling, handle
from review_support import CUSTOMERS, D1, D2, D3, LISTED, Office, land, rows

# Not routes and scores: a rule need not score a decided pair again.
STATE = {
    "matches": "select ruleset, left_key, right_key, status, decision_id, reopened_by from matching.matches",
    "hits": "select record_key, list_key, status, decision_id, reopened_by from matching.screening_hits",
    "edges": "from graph.edges where edge_type in ('similar_to', 'screening_hit')",
    "verdicts": "from review.verdicts",
    "decisions": "from review.decisions",
}
CHANGED = CUSTOMERS | {
    # Nothing that screening compares.
    "H1": "ARKADY  VELMORET,1968-02-11,,4790099887,a@v.example,",
    "H2": "Vasyl Drazhenko,1971-06-17,UA7106179,,,",
    # No evidence against the approval of C and D, but much against the rejection of E and F.
    "D": CUSTOMERS["D"].replace("dara@q", "other@q"),
    "F": CUSTOMERS["E"],
}
RELISTED = LISTED | {1: "Velmoret,  ARKADY", 3: "TEMIRKHANOV, Ruslan Ali", 5: "VELMORET, Arkadi"}


def state(project):
    return {name: rows(project.warehouse, f"{query} order by all") for name, query in STATE.items()}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """The project after its second date, and the state at each step before."""
    project, states = DbtProject(tmp_path_factory.mktemp("review_runs")), {}
    cleared = "".join(f"bank:H{n},ofac:{n},eve,2020-05-0{n},met in Zanzibar\n" for n in (1, 2))
    file = project.write("cleared.csv", f"record_key,list_key,decided_by,decided_at,reason\n{cleared}")
    project.fcg("import", "cleared-hits", file)
    land(project, D1)
    project.run(D1)
    states["first"] = state(project)
    with open_desk(project.warehouse) as desk:
        office = Office(project.warehouse, desk)
        for decision in (
            "approve C D",
            "reject E F",
            "reject B1 B2",
            "reject H3 ofac:3",
            "approve H4 ofac:4",
        ):
            office.decide(*decision.split())
        office.decide("approve", "C", "ofac:2")
        # Runs and readers must pass over these.
        for handling in (
            Handling("assign", "ann", "bo"),
            Handling("escalate", "ann", note="met in Zanzibar"),
        ):
            handle(project.warehouse, [desk.pair("bank:H4", "ofac:4")], handling, looked_at=0)
    states["overlaid"] = state(project)
    project.run(D2)
    states["folded"] = state(project)
    land(project, D3, CHANGED, RELISTED)
    project.run(D3)
    states["changed"] = state(project)
    return project, states


def hits(found):
    return {(row[0][5:], row[1]): (row[2], bool(row[4])) for row in found["hits"]}


def matches(found):
    return {row[1][5:] + row[2][5:]: (row[3], row[5]) for row in found["matches"]}


def test_hits_that_were_imported_before_the_first_run_are_cleared_in_it(story):
    assert [status for status, _ in hits(story[1]["first"]).values()] == ["rejected"] * 2 + ["pending"] * 2


def test_readers_see_at_once_what_the_next_run_stores(story):
    states = story[1]
    assert states["first"] != states["overlaid"] == states["folded"]


def test_a_clearance_lasts_until_what_screening_compares_changes(story):
    assert hits(story[1]["changed"]) == {
        ("C", "ofac:2"): ("accepted", False),
        ("H1", "ofac:1"): ("rejected", False),
        ("H1", "ofac:5"): ("pending", False),
        ("H2", "ofac:2"): ("pending", True),
        ("H3", "ofac:3"): ("pending", True),
        ("H4", "ofac:4"): ("accepted", False),
    }


def test_new_evidence_reopens_a_match_whose_decision_still_holds(story):
    found = matches(story[1]["changed"])
    assert found["EF"] == ("rejected", "addresses, birth dates, emails, identifiers, names, phones now agree")
    assert (found["CD"], found["B1B2"]) == (("accepted", None), ("rejected", None))


def test_entities_obey_decisions(story):
    entity = dict(story[0].query("select record_key[6:], entity_id from resolution.entity_members"))
    assert entity["C"] == entity["D"] and entity["E"] != entity["F"] and entity["B1"] != entity["B2"]


def test_a_merge_does_not_bring_back_an_approval_that_was_undone_since_the_run(story, tmp_path):
    warehouse = shutil.copytree(story[0].warehouse, tmp_path / "warehouse")
    ((joined,),) = rows(warehouse, "select decision_id from review.verdicts where right_key = 'bank:D'")
    with open_desk(warehouse) as desk:
        office = Office(warehouse, desk)
        desk.undo(joined, office.by())
        with pytest.raises(Refusal, match=f"Decision {joined} joined"):
            office.decide("merge", "C", "G")
        assert len(office.decide("merge", "A1", "G").verdicts) == 3


def test_earlier_dates_do_not_show_later_decisions(story):
    query = "select count(*) from review.verdicts"
    assert (story[0].query(query, as_of=D1), story[0].query(query)) == ([(2,)], [(8,)])


def test_reasons_are_in_the_ledger_alone(story):
    files = (path for path in story[0].warehouse.rglob("*") if path.is_file())
    assert [path.name for path in files if b"met in Zanzibar" in path.read_bytes()] == ["ledger.sqlite"]


def test_decisions_survive_a_rebuild_and_a_rewind_and_a_lost_ledger_stops_the_run(story):
    project, states = story
    project.run(D3, "--full-refresh")
    assert state(project) == states["changed"]
    project.run(D1, rewind=True)
    assert state(project) == states["folded"]
    project.fcg("review", "split", "bank:A1", "--user", "admin", "--reason", "a twin")
    project.dbt("test", "-s", "test_type:singular")
    shutil.rmtree(project.warehouse / "ledger")
    assert "no longer holds entry 12" in project.run(D2, "-s", "+verdicts", ok=False).stdout

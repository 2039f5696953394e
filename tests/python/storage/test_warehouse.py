"""The store against a plain dictionary per date."""

import random
from contextlib import contextmanager
from datetime import date, timedelta

import duckdb
import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.warehouse import segments
from fincrime_graph.storage.warehouse.draft import Changes, open_draft
from fincrime_graph.storage.warehouse.reader import connect

DAY = [date(2024, 1, 1) + timedelta(n) for n in range(60)]


@contextmanager
def publishing(root, day):
    with duckdb.connect() as con, open_draft(con, root, day) as draft:
        yield draft
        draft.manifest.configurations[day.isoformat()] = ""
        draft.folder.publish(draft.manifest)


def values(state):
    rows = ", ".join(f"({key}, {'null' if value is None else value})" for key, value in state.items())
    return f"select k::int as k, v::int as v from (values {rows or '(0, 0)'}) t(k, v) where {bool(state)}"


def read(root, as_of=None, query="from t.t"):
    with connect(root, as_of) as con:
        return con.execute(query).fetchall()


def edited(state, rng):
    state = dict(state)
    for key in rng.sample(range(30), rng.choice([0, 1, 1, 2, 12])):
        state.pop(key, None) if rng.random() < 0.3 else state.update({key: rng.choice([None, 1, 2, 3])})
    return state


@pytest.mark.parametrize("seed", range(4))
def test_every_date_reads_back_through_reruns_compaction_and_rewinds(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(segments, "MOST_SMALL_SEGMENTS", 3)
    rng, root, states = random.Random(seed), tmp_path / "bank [test]", []
    for _ in range(40):
        back = rng.choices([0, 1, 4], [14, 4, 1])[0] if len(states) > 5 else 0
        del states[len(states) - back :]
        old = states[-1] if states else {}
        new = edited(old, rng)
        with publishing(root, DAY[len(states)]) as draft:
            if back > 1:
                draft.rewind()
            changes = draft.write_history("t.t", values(new), ["k"])
        states.append(new)
        updated = sum(new[key] != old[key] for key in new.keys() & old.keys())
        assert changes == Changes(len(new.keys() - old.keys()), updated, len(old.keys() - new.keys()))
        assert sorted(read(root)) == sorted(new.items())
    for day, state in zip(DAY, states, strict=False):
        assert sorted(read(root, day)) == sorted(state.items())
    assert len(list(root.glob("data/*/*"))) < 12


def test_a_rerun_with_the_same_rows_keeps_the_same_files(tmp_path):
    stored = []
    for rows in ({1: 1, 2: 2}, {2: 2, 1: 1}):
        with publishing(tmp_path, DAY[0]) as draft:
            draft.write_history("t.t", values(rows), ["k"])
            draft.write_log("t.log", values(rows))
            draft.write_table("t.whole", values(rows))
        stored.append(set(tmp_path.glob("data/*/*")))
    assert stored[0] == stored[1]
    assert len(stored[0]) == 3


@pytest.mark.parametrize(
    ("old", "new"), [("0::decimal(38, 2)", "(-0.01)::decimal(38, 2)"), ("null::text[]", "[]::text[]")]
)
def test_values_with_one_hash_still_make_an_update(tmp_path, old, new):
    for day, value in zip(DAY, (old, new), strict=False):
        with publishing(tmp_path, day) as draft:
            changes = draft.write_history("t.t", f"select 1 as k, {value} as v", ["k"])
    assert changes == Changes(update=1)


def test_columns_can_be_added_and_retyped(tmp_path):
    with publishing(tmp_path, DAY[0]) as draft:
        draft.write_history("t.t", "from (values (1, 7), (2, 8)) t(k, v)", ["k"])
    with publishing(tmp_path, DAY[1]) as draft:
        rows = "from (values (1, '7', null), (2, 'x', true)) t(k, v, w)"
        assert draft.write_history("t.t", rows, ["k"]) == Changes(update=1)
    assert sorted(read(tmp_path)) == [(1, "7", None), (2, "x", True)]
    assert sorted(read(tmp_path, DAY[0])) == [(1, 7, None), (2, 8, None)]


def test_a_reader_keeps_its_date_while_it_is_replaced(tmp_path):
    with publishing(tmp_path, DAY[0]) as draft:
        draft.write_history("t.t", values({1: 1}), ["k"])
    with connect(tmp_path) as reader:
        with publishing(tmp_path, DAY[0]) as draft:
            draft.write_history("t.t", values({1: 2}), ["k"])
            assert read(tmp_path) == [(1, 1)]
        assert read(tmp_path) == [(1, 2)]
        assert reader.execute("from t.t").fetchall() == [(1, 1)]
    with publishing(tmp_path, DAY[1]):
        pass
    assert len(list(tmp_path.glob("data/*/*"))) == 1


def test_a_copy_of_the_folder_stands_alone(tmp_path):
    with publishing(tmp_path / "a", DAY[0]) as draft:
        draft.write_history("t.t", values({1: 1}), ["k"])
        draft.write_view("t.v", "select v from t.t")
    assert read((tmp_path / "a").rename(tmp_path / "b"), query="from t.v") == [(1,)]


def test_a_second_writer_is_refused(tmp_path):
    with (
        publishing(tmp_path, DAY[0]),
        pytest.raises(Refusal, match="Another run"),
        publishing(tmp_path, DAY[0]),
    ):
        pass


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "data/2023").mkdir(parents=True)
    (tmp_path / "data/2023/notes.txt").write_text("mine")
    with pytest.raises(Refusal, match="holds other files"), publishing(tmp_path, DAY[0]):
        pass
    assert (tmp_path / "data/2023/notes.txt").exists()


def test_history_is_not_lost_to_a_change_of_key(tmp_path):
    with publishing(tmp_path, DAY[0]) as draft:
        draft.write_history("t.t", values({1: 1}), ["k"])
    with pytest.raises(Refusal, match="holds history"), publishing(tmp_path, DAY[1]) as draft:
        draft.write_table("t.t", values({1: 1}))

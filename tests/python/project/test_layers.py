"""`fcg init`, and how a project's files lie over the shipped ones."""

import re
import shutil
import subprocess

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_project import ROOT
from fincrime_graph.errors import Refusal
from fincrime_graph.project.layers import Layers, check_project
from fincrime_graph.project.seeds import Seed
from fincrime_graph.project.start import start
from fincrime_graph.project.versions import check_checkout
from fincrime_graph.run.check.models import _inputs
from fincrime_graph.run.seeds import load_seed, typed_rows
from fincrime_graph.run.trial.verify import _rows
from fincrime_graph.storage.backup.restore import restore
from fincrime_graph.storage.backup.take import take_backup
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.workbench.editing.changes import attempt
from fincrime_graph.workbench.editing.files import EDITED, Files, settle
from storage_support import publish


@pytest.fixture
def own(tmp_path):
    start(tmp_path)
    return tmp_path


def write(root, file, text):
    (root / file).parent.mkdir(parents=True, exist_ok=True)
    (root / file).write_text(text)


def rows(root, name, columns="* exclude (line)"):
    with duckdb.connect(config={"threads": 1}) as con, typed_rows(con, Seed.of(Layers(root), name)) as typed:
        return con.sql(f"select {columns} from ({typed}) order by line").fetchall()


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_init_overwrites_nothing(tmp_path):
    write(tmp_path, "profiles.yml", "mine")
    with pytest.raises(Refusal, match=r"profiles\.yml exists, so nothing was written"):
        start(tmp_path)
    (tmp_path / "profiles.yml").rename(tmp_path / ".gitignore")
    before = contents(tmp_path)
    assert len(before) == 1
    start(tmp_path)
    assert before.items() <= contents(tmp_path).items()
    with pytest.raises(Refusal, match="itself"):
        start(ROOT)


def test_git_gets_no_data_of_an_existing_project_wherever_it_is_moved_or_copied(tmp_path):
    write(tmp_path, "dbt_project.yml", "name: shop")
    write(tmp_path, "landing/bank/2024-01-01/customers.csv", "customer_id\nC1\n")
    start(tmp_path)
    publish(tmp_path / "earlier", 1)
    restore(take_backup(tmp_path / "earlier", tmp_path / "backups"), tmp_path / "warehouse", None, print)
    (tmp_path / "earlier").rename(tmp_path / "warehouse.old")
    listed = subprocess.check_output(
        "git init -q && git ls-files -o --exclude-standard", shell=True, cwd=tmp_path, text=True
    )
    assert listed.split() == ["dbt_project.yml", "fcg.yml", "landing/.gitignore"]


def test_init_leaves_an_existing_projects_unrelated_files_to_it(tmp_path):
    write(tmp_path, "dbt_project.yml", "name: shop\nmodel-paths: [sql]\nseed-paths: [data]")
    write(tmp_path, "data/users.csv", "id,email\n")
    write(tmp_path, "data/roles.csv", "role,read\nvisitor,false\n")
    write(tmp_path, "sql/monitoring/freshness.sql", "select 1")
    write(tmp_path, "sql/graph/nodes/shop.sql", "select 'a' as record_key, 'b' as label")
    write(tmp_path, "sql/customers.sql", "select 1 as record_key")
    with pytest.raises(Refusal, match="fcg init"):
        check_project(tmp_path)
    before = contents(tmp_path)
    assert start(tmp_path).left == ["sql/monitoring/freshness.sql", "data/users.csv"]
    assert before.items() <= contents(tmp_path).items()
    assert [file.shown for file in Layers(tmp_path).taken] == ["sql/graph/nodes/shop.sql", "data/roles.csv"]
    assert rows(tmp_path, "users") == rows(ROOT, "users")


def test_each_shipped_row_can_be_named_and_a_copy_of_all_changes_nothing(own):
    shutil.copytree(ROOT / "seeds", own / "seeds", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.yml"))
    layers, checkout = Layers(own), Layers(ROOT)
    for name in layers.seeds:
        seed, whole = Seed.of(layers, name), Seed.of(checkout, name).rows().drop_columns("line")
        assert len({seed.key_of(row) for row in seed.shipped_rows}) == len(whole), name
        assert seed.rows().select(whole.column_names).to_pylist() == whole.to_pylist(), name


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from(["r", "P", "C", "X", "Y"]), st.sampled_from(["One", "Two", None])))
def test_rows_are_added_replaced_and_removed_as_in_a_dictionary(tmp_path_factory, changes):
    root = tmp_path_factory.mktemp("own")
    start(root)
    wanted = {"R": ("R", "Retail"), "P": ("P", "Private"), "C": ("C", "Corporate")}
    changes = {key: name for key, name in changes.items() if name or key.upper() in wanted}
    lines = [f"{key};{name or ''};{'' if name else 'TRUE'}\r\n" for key, name in changes.items()]
    write(root, "seeds/any/Business_Domains.csv", "\ufeffBusiness Domain;Name;Remove\r\n" + "".join(lines))
    wanted |= {key.upper(): name and (key, name) for key, name in changes.items()}
    assert rows(root, "business_domains") == [row for row in wanted.values() if row]


def test_a_column_that_the_file_lacks_keeps_its_shipped_value_and_an_empty_cell_does_not(own):
    write(own, "seeds/graph_types.csv", "name,window_days,missing_nodes\nhas_event,30,\n")
    found = rows(own, "graph_types", "name, load_type, window_days, missing_nodes")
    assert found[1] == ("has_event", "delta", 30, "error")


def test_a_seed_can_stand_in_place_of_the_shipped_one(own):
    write(own, "seeds/users.csv", "user_name,role\nmaria,analyst\n")
    write(own, "fcg.yml", "replace_seeds: [users]")
    assert rows(own, "users", "user_name") == [("maria",)]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("seeds/users.csv", "user_name,remove\nadmn,true", "line 2 removes a row that is not shipped"),
        ("seeds/users.csv", "user_name,remove\nadmin,x", "line 2: remove is neither"),
        (
            "seeds/users.csv",
            "user_name,remove\nadmin,true\nadmin,",
            "line 3 names the row that line 2 removes",
        ),
        ("seeds/users.csv", "user_name,role\nadmin,a\nadmin,b", "line 3: repeats the user_name of line 2."),
        ("seeds/users.csv", "user_name,rolle\nadmin,analyst", "unknown column rolle"),
        ("seeds/users.csv", "user_name,role\n\nadmin,", "seeds/users.csv line 3: role is empty"),
        ("fcg.yml", "replace_seeds: [users]", "there is no users.csv"),
        ("fcg.yml", "replace_seed: [users]", "unknown setting replace_seed"),
        ("fcg.yml", "leave: seeds", "must be a list"),
        ("fcg.yml", "leave: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_refused_where_it_is(own, file, text, message):
    write(own, file, text)
    with pytest.raises(Refusal, match=re.escape(message)):
        rows(own, "users")


def test_a_checkout_of_another_version_is_refused(tmp_path):
    write(tmp_path, "dbt_project.yml", "name: fincrime_graph\nversion: 0.0.1")
    with pytest.raises(Refusal, match=r"version 0\.0\.1, and the installed library"):
        check_checkout(tmp_path)


def test_each_page_that_a_message_names_is_in_the_manual():
    texts = (path.read_text() for path in (ROOT / "python").rglob("*.py"))
    named = {page for text in texts for page in re.findall(r"`fcg docs ([\w-]+)`", text)}
    assert named and named <= {page.stem for page in (ROOT / "docs").rglob("*.md")}


def _without_origins(files):
    rules = {"__all__": {"origin": True, "comparisons": {"__all__": {"origin"}}}}
    return {
        name: form.model_dump(exclude={"origin": True, "rules": rules}) for name, form in files.forms.items()
    }


def test_the_editor_writes_to_the_projects_seeds_what_it_would_to_a_checkouts(own, demo):
    """And only the rows that differ, so that the others still follow upgrades."""
    write(own, "seeds/rulesets.csv", "ruleset,auto_threshold\nderived_derived,0.8\n")

    def threshold(form):
        form.auto_threshold, form.rules[1].comparisons[1].threshold = 0.95, 0.9

    def fewer(form):
        form.rules[0].rule = "renamed"
        del form.rules[0].comparisons[-1]

    whole, sizes = Files.read(ROOT), []
    steps = [("customer_derived", edit) for edit in (threshold, fewer)]
    steps += [("customer_icij_address", None), ("customer_derived", None)]
    with connect(demo.warehouse) as con:
        for number, (name, edit) in enumerate(steps):
            outcomes = []
            for files in (whole, Files.read(own)):
                form = edit and files.forms[name].model_copy(deep=True)
                if form:
                    assert attempt(con, files, name, form).files.texts == files.texts
                    edit(form)
                outcomes.append(attempt(con, files, name, form))
            assert [outcome.faults for outcome in outcomes] == [[], []]
            whole = outcomes[0].files
            outcomes[1].files.stage(number)
            settle(own, lambda _: True)
            found, wanted = _without_origins(Files.read(own)), _without_origins(whole)
            for form in (*found.values(), *wanted.values()):
                form["rules"].sort(key=lambda rule: rule["rule"])
            assert found == wanted
            sizes.append([len(Files.read(own).texts[seed].splitlines()) for seed in EDITED])

        form = Files.read(own).forms["derived_derived"].model_copy(deep=True)
        form.rules[0].comparisons[0].source_attribute = "shoe_size"
        faults = attempt(con, Files.read(own), form.ruleset, form).faults
        form = Files.read(own).forms["derived_derived"].model_copy(deep=True)
        form.rules[0].comparisons[0].weight += 0.1
        [unbalanced] = attempt(con, Files.read(own), form.ruleset, form).faults
    assert re.search(r"lines \d+, \d+ \(shipped\)", unbalanced.message)
    assert sizes[0] == [3, 0, 2]
    assert {(fault.rule, fault.comparison) for fault in faults} == {(0, 0)}


def test_check_compiles_again_for_whatever_dbt_parses_but_a_seeds_rows(own):
    seen = {_inputs(Layers(own))}
    write(own, "dbt_packages/utils/dbt_project.yml", "name: utils\nmacro-paths: [helpers]")
    for file in ("models/a.sql.j2", "analyses/a.sql", "dbt_packages/utils/helpers/a.sql", "seeds/a.csv"):
        write(own, file, "first")
        before = _inputs(Layers(own))
        assert before not in seen
        write(own, file, "second")
        seen.add(_inputs(Layers(own)))
        assert (before in seen) == file.endswith(".csv")


def test_verify_minds_the_order_of_a_seeds_rows_and_not_their_lines(own, draft):
    def stored(root):
        load_seed(draft, Seed.of(Layers(root), "lists"), "")
        manifest = Manifest("2024-01-01", tables=draft.tables)
        return draft.con.sql(_rows(draft.folder.root, manifest, "config.lists", "")).order("line").fetchall()

    assert stored(ROOT) == stored(own)
    write(own, "seeds/lists.csv", "list,enabled\nofac,false\n")
    assert stored(ROOT) != stored(own)

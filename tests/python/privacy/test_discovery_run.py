import csv
import json
import os
import random

import pytest
from stdnum import luhn

from discovery_support import AMEX, D1, D2, D3, IBAN, MASTER, VISA, Office, excel, pdf


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path)
    office.customer("ada", "Dr Ada Lovelace", "Ada@example.org", phone="020 7946 0958")
    office.customer(
        "bob", "MARLEY, Bob", other_emails=["bob@example.org"], card_number=AMEX, national_id="X1"
    )
    return office


def test_a_value_is_given_only_to_a_person_whom_nothing_else_rivals(office):
    office.customer("ada2", "Augusta King", entity_id="ada")
    office.customer("cy", "Cy Young", "home@example.org")
    office.customer("di", "Di Young", "home@example.org")
    ada, bob = "ada@example.org", "bob@example.org"
    cases = {
        "letter.txt": (f"I am Augusta King.\n\nCard {VISA}\n\n{ada}", {"ada": [VISA, "Augusta King"]}),
        "rows.csv": (f"{ada},{VISA}\n{bob},{MASTER}", {"ada": [VISA], "bob": [MASTER]}),
        "stranger.csv": (f"Ada,{ada},\nZed,,{VISA}", {"ada": []}),
        "sheet.xlsx": (excel([[ada, ""], ["", VISA], [bob, IBAN]]), {"ada": [], "bob": [IBAN]}),
        "table.html": (f"<table><tr><td>{ada}<tr><td>{VISA}</table>", {"ada": []}),
        "list.json": (json.dumps([{"e": ada, "pay": {"c": VISA}}, {"c": MASTER}]), {"ada": [VISA]}),
        "keyed.json": (json.dumps({"1": {"n": 1, "e": ada}, "2": {"n": 2, "c": VISA}}), {"ada": []}),
        "export.txt": (f"Ada;{ada};\nZed;;{VISA}", {"ada": []}),
        "bullets.html": (f"<ul><li>Ada {ada}<li>Zed {VISA}</ul>", {"ada": []}),
        "list.xml": (f'<a><p e="{ada}"><c>{VISA}</c></p><p><i>{IBAN}</i></p></a>', {"ada": [VISA]}),
        "lines.txt": (f"{ada} {VISA}\n{bob} {MASTER}", {"ada": [VISA], "bob": [MASTER]}),
        "forms.txt": (f"{ada}\n{VISA}\n \n{bob}\n{MASTER}", {"ada": [VISA], "bob": [MASTER]}),
        "wrapped.txt": (f"{ada} has\n{VISA} and {bob} has\n{MASTER}", {"ada": [], "bob": []}),
        "named.txt": (f"{ada} +44 20 7946 0958 paid Bob Marley on {VISA}", {"ada": ["+44 20 7946 0958"]}),
        "his_card.txt": (f"{ada} {AMEX}", {"ada": []}),
        "two_cards.txt": (f"{ada} {VISA} {MASTER}", {"ada": []}),
        "other_id.txt": (f"{bob} 536-90-4399", {"bob": []}),
        "shared.txt": (f"home@example.org {VISA}", {"cy": [], "di": []}),
        "no_link.txt": (f"Ada Lovelace {VISA}", {}),
    }
    for name, (content, _) in cases.items():
        office.land(D1, name, content)
    office.run(D1)
    assert {name: office.attributed(name) for name in cases} == {
        name: each for name, (_, each) in cases.items()
    }


def test_no_list_gives_a_card_to_another_person(office):
    dice, owners = random.Random(2), {}
    for number in range(40):
        office.customer(f"p{number}", None, f"p{number}@example.org")
    for number in range(120):
        name, between, after = dice.choice([("csv", ",", "\n"), ("txt", "\n", "\n\n"), ("txt", " ", "\n")])
        records = []
        for person in dice.sample(range(60), dice.randint(2, 4)):
            card = f"4{dice.randrange(10**14):014}"
            owners[card := card + luhn.calc_check_digit(card)] = f"p{person}"
            email = f"p{person}@example.org" if name == "txt" or dice.random() < 0.6 else ""
            records.append(
                between.join(dice.sample([email, card], 2)[: dice.choice([1, 2, 2]) if name == "csv" else 2])
            )
        office.land(D1, f"{number}.{name}", after.join(records))
    office.run(D1)
    given = office.query("select value, record_key from privacy.subject_findings where data_class = 'card'")
    assert len(given) > 100
    assert set(given) <= set(owners.items())


def test_a_date_reads_what_is_new_or_changed(office):
    changing = office.land(D1, "deep/er/a.txt", VISA)
    leaving = office.land(D1, "b.txt", "Cy Young, cy@example.org")
    office.land(D1, "c.txt", "Cy Young")
    office.land(D3, "later.txt", IBAN)
    assert office.run(D1) == "3 of 3 files scanned"
    leaving.unlink()
    office.run(D1)
    assert office.values() == [VISA, "cy@example.org"]

    changing.write_text(MASTER)
    office.customer("cy", "Cy Young", "cy@example.org")
    assert office.run(D2, skip_source="documents") == "0 of 0 files scanned"
    assert office.run(D2) == "1 of 2 files scanned"
    assert office.values() == [MASTER, "cy@example.org"]
    assert office.attributed("b.txt") == {"cy": []}

    assert office.run(D3, rescan_documents=True) == "3 of 3 files scanned"
    assert office.values() == [MASTER, "Cy Young", IBAN, "cy@example.org"]


def test_the_seeds_say_what_is_found_and_what_links(office):
    office.land(D1, "a.txt", "Bob Marley is EMP-12345")
    office.run(D1)
    office.edit("data_classes", lambda text: text.replace("name,false", "name,true") + "staff_id,,,\n")
    office.edit("data_patterns", lambda text: text + "staff_id,EMP-\\d{5},,,\n")
    office.run(D2)
    assert office.attributed("a.txt") == {"bob": ["Bob Marley", "EMP-12345"]}


def test_what_is_not_read_is_listed_and_not_logged(office, tmp_path):
    folder = office.land(D1, "Ada Lovelace.pdf", pdf(VISA, encrypt="x")).parent
    (tmp_path / "outside.txt").write_text(VISA)
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    office.run(D1)
    link = ("unreadable", "a link or special file, which is not followed")
    listed = office.query("select status, reason from privacy.scanned_files order by file")
    assert listed == [("unreadable", "encrypted"), link, link, link]
    assert office.values() == ["Ada Lovelace"]
    assert office.said == [
        "Warning: 4 documents were not read in full. privacy.scanned_files gives the reasons."
    ]


def test_another_scanners_log_is_mapped(office):
    columns = {"file": "Path", "data_class": "Type", "value": "Match", "bytes": "Size", "modified_at": "Date"}
    office.edit(
        "scanner_columns", lambda text: text + "".join(f"dlp_*,{f},{c}\n" for f, c in columns.items())
    )
    rows = ["EMAIL_ADDRESS;ada@example.org", "PERSON;Lovelace, Ada", "Passport No;P123", "PERSON;"]
    log = "Export\npath;type;match;size;date\n" + "".join(
        f"/share/a.doc;{row};9.000;23.03.2023\n" for row in rows
    )
    office.land(D1, "DLP_1.csv", log)
    office.land(D1, "dlp_2.csv", "Path,Match\n/b,secret")
    office.run(D1)
    assert office.attributed("a.doc") == {"ada": ["Lovelace, Ada", "P123"]}
    about = "select distinct bytes, modified_at::varchar, landed_file from privacy.findings"
    assert office.query(about) == [(9000, "2023-03-23 00:00:00", f"documents/{D1}/DLP_1.csv")]
    first, second = office.query("select status, reason from privacy.scanned_files order by file")
    assert first[0] == "partial" and first[1].startswith("1 rows of the log lack")
    assert second[0] == "unreadable" and "no column Type" in second[1]


def test_a_real_run_gives_an_inventory_that_a_rebuild_agrees_with(project):
    project.land(
        "bank",
        D1,
        "customers.csv",
        'customer_id,full_name,email,occupation,address\nC1,Ada Lovelace,ada@example.org,=1+1,"1\tHigh St"\n',
    )
    project.land("documents", D1, "hr/note.txt", f"Ada Lovelace, ada@example.org, {VISA}")
    project.seed("users", "abroad,investigator,GB,*")
    said = project.run(D1).stdout
    assert "Not loaded" not in said and VISA not in said
    (row,) = csv.DictReader(project.fcg("subject", "inventory").stdout.splitlines(), delimiter="\t")
    expected = {"record_key": "bank:C1", "file": f"documents/{D1}/hr/note.txt", "found_card": VISA}
    assert (
        row.items() >= (expected | {"occupation": "'=1+1", "address": "1 High St", "found_iban": ""}).items()
    )
    redacted = project.fcg("subject", "inventory", "--user", "analyst").stdout
    assert "bank:C1" in redacted
    assert not [text for text in ("Lovelace", "ada@", "note.txt", VISA) if text in redacted]
    assert len(project.fcg("subject", "inventory", "--user", "abroad").stdout.splitlines()) == 1
    hidden = project.fcg("query", "select value from privacy.subject_findings", "--user", "abroad")
    assert VISA not in hidden.stdout
    project.fcg("subject", "inventory", "--user", "nobody", ok=False)
    project.fcg("verify")


def test_the_rows_of_a_logged_table_stay_apart(office):
    rows = ["email,ada@example.org,1", f"iban,{IBAN},1", f"card,{VISA},2", "phone,020 7946 0000,"]
    office.land(
        D1, "scanner_log.csv", "file,data_class,value,line\n" + "".join(f"/a.xlsx,{r}\n" for r in rows)
    )
    office.run(D1)
    assert office.attributed("a.xlsx") == {"ada": [IBAN]}

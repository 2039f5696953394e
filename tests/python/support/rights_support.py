"""A small bank in which one former customer, Zebulon, has a canary in every source."""

import json
import sqlite3

import pyarrow.parquet as pq

ZEBULON = "bank:Z1"
OTHER_RECORDS = "crm:zq.canary@example.org,shop:S1"
CANARIES = [
    *("Zebulon", "Quixwold", "zq.canary", "QX998877Z", "7700900731", "Canary Wharfside", "Oldnest Lane"),
    *(
        "4111111111111111",
        "Zebbie",
        "loyal-778899",
        "GB82WEST12345698765432",
        "Secret Florist",
    ),
]
_HEADERS = {
    "customers": "customer_id,customer_type,full_name,date_of_birth,national_id,phone,email,"
    "address,city,postcode,updated_at",
    "customer_details": "customer_id,kind,value",
    "accounts": "account_id,card_number,currency,opened_on,closed_on",
    "account_holders": "account_id,customer_id,role",
    "relationships": "customer_id,related_customer_id,relationship",
    "consents": "customer_id,purpose,granted,ts",
    "events": "event_id,ts,event_type,customer_id,case_id",
    "cases": "case_id,status",
    "transactions": "transaction_id,ts,account_id,amount,currency,counterparty_account_id,counterparty_name,"
    "counterparty_address",
    "sharing": "customer_id,recipient,ts,purpose",
}


def land_bank(project, day, address="9 Canary Wharfside", **more):
    rows = {
        "customers": [
            f"Z1,person,Zebulon Quixwold,1961-03-04,QX998877Z,+447700900731,zq.canary@example.org,"
            f"{address},Leeds,LS1 4AB",
            "W1,person,Wilma Jointly,1970-05-06,WJ112233A,+447700900111,wilma@example.org,4 Elm Road,York,YO1 7HH",
            "O1,person,Otto Openheim,1980-07-08,OO445566B,+447700900222,otto@example.org,5 Oak Road,Hull,HU1 2AA",
            "R1,person,Rita <b>Recent</b>,1975-01-02,RR778899C,,rita@example.org,6 Ash Road,Bath,BA1 1AA",
            "D1,person,Dora Director,1955-09-09,DD101010D,,dora@example.org,7 Fir Road,Ely,CB7 4AA",
            "F1,organisation,Fenwick Freight Ltd,,,,,8 Dock Road,Hull,HU2 2BB",
            # Shares an id with one of Zebulon's accounts.
            "A1,person,Alma Sameid,1990-02-03,AS202020E,,alma@example.org,1 Yew Road,Rye,TN31 7AA",
        ],
        "customer_details": ["Z1,name,Zebbie Quixwold", "W1,name,Wilma Maiden"],
        "accounts": [
            *(
                "A1,4111111111111111,GBP,2001-01-01,2010-01-01",
                "J1,5500005555555559,GBP,2001-01-01,2012-01-01",
            ),
            *("A2,,GBP,2001-01-01,", "A3,,GBP,2001-01-01,2022-06-30", "A4,,GBP,2001-01-01,"),
        ],
        "account_holders": [
            "A1,Z1,owner",
            "J1,Z1,owner",
            "J1,W1,owner",
            "A2,O1,owner",
            "A3,R1,owner",
            "A4,F1,owner",
        ],
        "relationships": ["W1,Z1,spouse", "D1,F1,director"],
        "consents": ["Z1,marketing,true,2009-01-01 10:00:00", "O1,marketing,true,2023-01-01 10:00:00"],
        "cases": ["K1,closed"],
    }
    rows["customers"] = [f"{row},{'2011-01-01' if row.startswith('W1') else ''}" for row in rows["customers"]]
    for table in rows | more:
        lines = [_HEADERS[table], *rows.get(table, []), *more.get(table, [])]
        project.land("bank", day, f"{table}.csv", "\n".join(lines) + "\n")


def land_documents(project, day):
    person = {"full_name": "Zebulon Quixwold", "date_of_birth": "1961-03-04", "national_id": "QX998877Z"}
    person |= {"email": "zq.canary@example.org", "phone": "+447700900731"}
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in person.items())
    project.land(
        "crm",
        day,
        "contacts.xml",
        f"<contacts><contact><id>zq.canary@example.org</id>{fields}</contact>"
        f"<contact><id>N1</id><full_name>Nora Neighbour</full_name><note>{day}</note></contact>"
        '<calls><call by="QUIXWOLD, Zebulon" from="07700900731"/></calls></contacts>',
    )
    event = {"eventType": "RECEIVE", "transitUri": "mailto:zq.canary@example.org", "fileSize": 447700900731}
    project.land("crm", day, "contacts.provenance.json", json.dumps([event]))
    order = {
        "customer": {"id": "S1", **person},
        "loyalty": "loyal-778899",
        "gift_for": "Otto Openheim",
        "courier_calls": "07700 900111",
        "on": day,
    }
    project.land("shop", day, "order.json", json.dumps(order))
    letter = "Zebulon Quixwold (zq.canary@example.org) asks us to pay GB82WEST12345698765432."
    project.land("documents", day, "letter.txt", letter)
    both = "email,phone\nzq.canary@example.org,\notto@example.org,+447700900555\n"
    project.land("documents", day, "Zebulon_Quixwold and Otto_Openheim.csv", both)
    project.land("documents", day, "SAR draft.txt", "About zq.canary@example.org.")
    logged = "file,data_class,value\n/home/Zebulon Quixwold/notes.txt,email,dora@example.org\n"
    project.land("documents", day, "scanner_log.csv", logged)
    project.land("documents", day, "other.txt", "Please write to otto@example.org.")


def land_first_days(project):
    land_bank(
        project,
        "2024-01-01",
        address="3 Oldnest Lane",
        events=["E1,2009-01-01 10:00:00,laundering_alert,Z1,K1"],
        transactions=[
            "T1,2009-06-01 10:00:00,A1,-12.50,GBP,,Secret Florist,",
            "T2,2023-12-30 10:00:00,A2,20,GBP,A1,Zebulon Quixwold,",
            "T3,2023-12-30 11:00:00,A2,-30,GBP,GB82WEST12345698765432,Zebulon Quixwold,9 Canary Wharfside",
            "T4,2023-12-30 12:00:00,A2,-40,GBP,,Honest Grocer,",
            "T5,2011-01-01 12:00:00,J1,-50,GBP,,Joint Butcher,",
        ],
        sharing=[
            "Z1,Mailhouse Ltd,2009-02-02 10:00:00,marketing",
            "Z1,The FIU,2009-02-02 10:00:00,financial_crime",
        ],
    )
    land_bank(project, "2024-01-02")
    land_documents(project, "2024-01-02")


def stored_canaries(warehouse):
    """Each file under the warehouse that holds a canary, in its bytes or once it is decoded."""
    found = {}
    for path in filter(lambda path: path.is_file(), warehouse.rglob("*")):
        text = path.read_bytes().decode("latin-1")
        if path.suffix == ".parquet":
            text += str(pq.read_table(path).to_pylist())
        elif path.suffix == ".sqlite" and path.parent.name == "ledger":
            text += str(sqlite3.connect(path).execute("select * from entries").fetchall())
        if held := {canary for canary in CANARIES if canary.lower() in text.lower()}:
            found.setdefault(str(path.parent.relative_to(warehouse)), set()).update(held)
    return found

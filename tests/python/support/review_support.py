"""A small bank with one case of each kind that a reviewer meets."""

from fincrime_graph.review.desk import Reviewer, position
from fincrime_graph.storage.warehouse.reader import connect
from lists_support import sdn

D1, D2, D3 = "2024-01-01", "2024-01-02", "2024-01-03"
HEADER = "customer_id,full_name,date_of_birth,national_id,phone,email,address"
CUSTOMERS = {
    # One entity of three, and one of two.
    **dict.fromkeys(
        ["A1", "A2", "A3"], "Marit Oldervik,1980-03-04,NO8003041,4790011223,marit@o.example,4 Fjell Road"
    ),
    **dict.fromkeys(
        ["B1", "B2"], "Tomas Brekhus,1975-07-09,NO7507092,4790055667,tomas@b.example,9 Elv Street"
    ),
    "C": "Ines Carvalhal,1990-01-15,PT9001153,351910000111,ines@c.example,12 Rua Nova",
    "D": "Dara Quennell,1966-05-21,IE6605214,353870000222,dara@q.example,7 Mill Lane",
    "E": "Emeka Okwuosa,1984-11-02,NG8411025,234800000333,emeka@o.example,3 Palm Close",
    "F": "Freya Lindqvist,1993-08-30,SE9308306,46700000444,freya@l.example,8 Sjo Way",
    "G": "Tervalon Petrochemical Ltd,,,,,",
    # Each resembles the list entry of its number.
    "H1": "Arkady Velmoret,1968-02-11,,,,",
    "H2": "Vasyl Drazhenko,1971-06-17,,,,",
    "H3": "Ruslan Temirkhanov,1959-09-23,,,,",
    "H4": "Zoran Miletovic,1962-12-05,,,,",
}
LISTED = {1: "VELMORET, Arkady", 2: "DRAZHENKO, Vasyl", 3: "TEMIRKHANOV, Ruslan", 4: "MILETOVIC, Zoran"}


def land(project, day, customers=CUSTOMERS, listed=LISTED):
    rows = "".join(f"{id},{values}\n" for id, values in customers.items())
    project.land("bank", day, "customers.csv", f"{HEADER}\n{rows}")
    project.land("ofac", day, "sdn.csv", sdn(*listed.items()))


def key(name):
    return name if ":" in name else f"bank:{name}"


class Office:
    """Decides and reads by short keys."""

    def __init__(self, root, desk):
        self.root, self.desk = root, desk

    def by(self, user="ann", looked_at=None):
        return Reviewer(user, "looked at both", position(self.root) if looked_at is None else looked_at)

    def decide(self, action, *names, **reviewer):
        keys = [key(name) for name in names]
        given = [keys] if action == "split" else keys
        return getattr(self.desk, action)(*given, self.by(**reviewer)).decision

    def undo(self, decision, **reviewer):
        return self.desk.undo(decision.decision_id, self.by(**reviewer)).decision


def rows(root, sql):
    with connect(root, query=sql) as con:
        return con.execute(sql).fetchall()


def verdicts(root):
    found = rows(root, "select left_key[6:], replace(right_key, 'bank:', ''), is_match from review.verdicts")
    return {f"{one} {other}": is_match for one, other, is_match in found}

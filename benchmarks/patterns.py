"""The questions about payments against AMLSim's labels, and the time of every question on a generated bank."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import product
from pathlib import Path

import duckdb

from benchmarks.daily import dbt_run
from benchmarks.datasets import DATA
from benchmarks.measure import FCG, measure, print_markdown
from fincrime_graph.explore.questions import ask, questions
from fincrime_graph.privacy.access import Session, open_session
from fincrime_graph.sql import literal
from fincrime_graph.synthetic import Bank

# AMLSim's steps are days, and its samples have 149.
FIRST_DAY, LAST_DAY = date(2024, 1, 1), date(2024, 5, 29)

Settings = Mapping[str, float | None]
_WHOLE: Settings = {"lookback_days": 150}
_ANY_AMOUNT: Settings = {"least_amount": 0}
_SAMPLES = {"fan_in": "20K_fanin200", "round_trips": "20K_cycle200"}
_BOTH = "20K_fanin200cycle200"
_ACCOUNTS = {"fan_in": "list_append(counterparty_keys, account_key)", "round_trips": "payer_keys"}
_GRIDS: dict[str, dict[str, Sequence[float | None]]] = {
    "fan_in": {"window_days": [7, 30, 150], "least_counterparties": [2, 3, 5, 10, 20, 40]},
    "round_trips": {"window_days": [14, 50, 150], "most_payments": [3, 5, 8], "least_ratio": [0, 0.8]},
}
_CEILINGS = [30, 100, 300]


@dataclass(frozen=True)
class Score:
    flagged: int
    precision: float
    recall: float
    base_rate: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


class Sample:
    """Settings are chosen on the accounts with even ids, and reported on those with odd ones."""

    def __init__(self, name: str, session: Session) -> None:
        self.name, self._session = name, session
        nodes = f"select nodeid, isFraud = 1 from {literal(DATA / 'amlsim' / name / 'nodes.csv')}"
        self._labels: dict[int, bool] = dict(duckdb.sql(nodes).fetchall())
        session.show()
        for seed in ("question_settings", "question_amounts"):
            session.con.execute(f"create table shipped_{seed} as from config.{seed}")

    def flagged(self, question: str, settings: Settings) -> set[int]:
        con = self._session.con
        cases = " ".join(f"when {literal(name)} then {value or 0}" for name, value in settings.items())
        con.execute(f"""
            create or replace view config.question_settings as
            select * replace (case setting {cases} else value end as value) from shipped_question_settings;
            create or replace view config.question_amounts as
            select * replace (
                {settings.get("least_amount", "least_amount")} as least_amount,
                {settings.get("most_amount") or "most_amount"} as most_amount)
            from shipped_question_amounts""")
        keys = ask(self._session, question, cursor=con).select(f"unnest({_ACCOUNTS[question]})").distinct()
        return {int(key.removeprefix("bank:")) for (key,) in keys.fetchall()}

    def score(self, flagged: set[int], held_out: bool) -> Score:
        part = {account for account in self._labels if account % 2 == held_out}
        true = {account for account in part if self._labels[account]}
        found, right = len(flagged & part), len(flagged & true)
        return Score(found, right / (found or 1), right / len(true), len(true) / len(part))

    def best(self, question: str, choices: Sequence[Settings]) -> Settings:
        return max(choices, key=lambda each: self.score(self.flagged(question, each), held_out=False).f1)

    def row(self, question: str, kind: str, flagged: set[int], settings: Settings) -> dict[str, str]:
        score = self.score(flagged, held_out=True)
        return {
            "sample": self.name,
            "question": question,
            "settings": kind,
            "flagged": f"{score.flagged:,}",
        } | {
            "precision": f"{score.precision:.3f}",
            "recall": f"{score.recall:.3f}",
            "base rate": f"{score.base_rate:.3f}",
            "values": ", ".join(f"{name} {value}" for name, value in settings.items()),
        }


@contextmanager
def loaded(name: str) -> Iterator[Sample]:
    """The sample as a bank's extract, after a real run."""
    source = DATA / "amlsim" / name
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (files := folder / "landing" / "bank" / str(LAST_DAY)).mkdir(parents=True)
        duckdb.execute(f"""
            copy (select nodeid as account_id, 'USD' as currency from {literal(source / "nodes.csv")})
            to {literal(files / "accounts.csv")};
            copy (
                select row_number() over () as transaction_id, {literal(FIRST_DAY)} + time::integer as ts,
                    sourceNodeId as account_id, -value as amount, targetNodeId as counterparty_account_id
                from {literal(source / "transactions.csv.gz")}
            ) to {literal(files / "transactions.csv")}""")
        dbt_run(folder, LAST_DAY)
        with open_session(folder / "warehouse", None) as session:
            yield Sample(name, session)


def _choices(question: str, ceilings: Sequence[float]) -> list[Settings]:
    grid = _GRIDS[question] | ({"most_amount": ceilings} if ceilings else {})
    choices = [
        {**_WHOLE, **_ANY_AMOUNT, **dict(zip(grid, each, strict=True))} for each in product(*grid.values())
    ]
    # Without a floor on the ratio, amounts are not compared at all.
    return [each | {"most_ratio": 1000} if each.get("least_ratio") == 0 else each for each in choices]


def run() -> None:
    if not (DATA / "amlsim").is_dir():
        print("The AMLSim sample is not in ../shared/data.\n")
        return
    rows = []
    chosen: dict[str, dict[str, Settings]] = {}
    for question, name in _SAMPLES.items():
        with loaded(name) as sample:
            for kind, settings in {
                "shipped": {**_WHOLE, **_ANY_AMOUNT},
                "chosen": sample.best(question, _choices(question, [])),
                "chosen, with a ceiling": sample.best(question, _choices(question, _CEILINGS)),
            }.items():
                chosen.setdefault(kind, {})[question] = settings
                rows.append(sample.row(question, kind, sample.flagged(question, settings), settings))
    with loaded(_BOTH) as sample:
        for kind, both in chosen.items():
            flagged = {
                account for question, each in both.items() for account in sample.flagged(question, each)
            }
            rows.append(sample.row("either", kind, flagged, {}))
    print_markdown(rows)


def timings(warehouse: Path) -> list[dict[str, str]]:
    with open_session(warehouse, None) as session:
        names = [question.name for question in questions(session)]
    rows = []
    for name, user in product(names, ["admin", "analyst"]):
        cost = measure(
            [FCG, "ask", name, "--user", user, "--format", "csv"], {"FCG_WAREHOUSE": str(warehouse)}
        )
        rows.append(
            {"question": name, "user": user, "rows": f"{len(cost.output.splitlines()) - 1:,}"}
            | {
                "s": f"{cost.seconds:.1f}",
                "CPU s": f"{cost.cpu_seconds:.1f}",
                "peak GB": f"{cost.peak_gb:.1f}",
            }
        )
    return rows


def time_questions(sizes: Sequence[int], warehouse: Path | None) -> None:
    if warehouse:
        print_markdown(timings(warehouse))
        return
    for customers in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            bank = Bank(customers, seed=2)
            bank.land_sanctions(folder / "landing")
            dbt_run(folder, bank.land(folder / "landing", 0))
            print(f"{customers:,} customers\n")
            print_markdown(timings(folder / "warehouse"))

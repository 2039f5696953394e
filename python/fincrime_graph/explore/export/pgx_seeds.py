"""What seeds/export says of the graph's name, ids, date formats and published properties."""

import re
from dataclasses import dataclass

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.graph.types import IDS, REQUIRED
from fincrime_graph.privacy.access import Session

_SETTINGS, _PROPERTIES = "config.pgx_settings", "config.pgx_properties"
_DEFAULTS = {
    "graph_name": "fincrime_graph",
    "vertex_id_type": "long",
    "local_date_format": "yyyy-MM-dd",
    "timestamp_format": "yyyy-MM-dd HH:mm:ss.SSSSSS",
}
_NAME = re.compile(r"[^\W\d_]\w*")
# Java's pattern letters that mean the same in every locale, as DuckDB writes them.
_DATE_LETTERS = {"yyyy": "%Y", "uuuu": "%Y", "MM": "%m", "dd": "%d"}
_TIME_LETTERS = {"HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%g", "SSSSSS": "%f"}
_TOKEN = re.compile(r"'[^']+'|([A-Za-z])\1*|.", re.DOTALL)

# An empty edge provider's name, type, source and target.
Provider = tuple[str, str, str, str]


@dataclass(frozen=True)
class Published:
    line: int
    label: str
    property: str
    name: str | None
    type: str | None


@dataclass(frozen=True)
class Seeds:
    settings: dict[str, str]
    # For DuckDB's strftime, by PGX's type.
    patterns: dict[str, str]
    properties: list[Published]
    providers: list[Provider]

    @property
    def shape(self) -> object:
        return self.settings, [(each.label, each.property, each.name, each.type) for each in self.properties]

    def published(self, label: str, name: str) -> Published | None:
        """A row for the type itself comes before one for `*`."""
        rows = [
            each for each in self.properties if each.label in (label, "*") and each.property == name.lower()
        ]
        return min(rows, key=lambda each: each.label == "*", default=None)


def read_seeds(latest: Session) -> Seeds:
    if not {_SETTINGS, _PROPERTIES} <= latest.manifest.tables.keys():
        raise Refusal("The seeds in seeds/export are not published yet. Run the latest business date again.")
    with latest.unrestricted(f"{_SETTINGS} {_PROPERTIES}") as con:
        given = con.execute(f"select setting, value from {_SETTINGS}").fetchall()
        rows = con.execute(f"""
            select line, lower(label), lower(property), published_name, published_type
            from {_PROPERTIES} order by line""").fetchall()
    latest.show("graph.providers")
    providers = latest.con.execute("""
        select provider, table_name[7:], source_type, target_type
        from graph.providers where element = 'edge' order by all""").fetchall()
    return checked_seeds(latest, dict(given), [Published(*row) for row in rows], providers)


def checked_seeds(
    latest: Session, given: dict[str, str], properties: list[Published], providers: list[Provider]
) -> Seeds:
    settings = _DEFAULTS | given
    problems = [problem for each in properties for problem in _problems(latest, each)]
    if settings["vertex_id_type"] not in ("long", "string"):
        problems.append(
            "pgx_settings.csv: vertex_id_type is long or string. Ids have 63 bits, too many for integer."
        )
    if not _NAME.fullmatch(settings["graph_name"]):
        problems.append("pgx_settings.csv: write graph_name in letters, digits and _.")
    refuse_all(problems)
    patterns = {
        "local_date": _pattern(settings, "local_date_format", _DATE_LETTERS, "%Y %m %d"),
        "timestamp": _pattern(settings, "timestamp_format", _DATE_LETTERS | _TIME_LETTERS, "%Y %m %d %H %M"),
    }
    return Seeds(settings, patterns, properties, providers)


def _problems(latest: Session, row: Published) -> list[str]:
    where, problems = f"pgx_properties.csv line {row.line}", []
    tables = [t for name, t in latest.manifest.tables.items() if t.element and row.label in ("*", name[6:])]
    if not any(row.property in map(str.lower, table.columns) for table in tables):
        problems.append(
            f"{where}: {'no type' if row.label == '*' else f'no type {row.label}'} has {row.property}."
        )
    if row.property in (*IDS["node"], *IDS["edge"], *REQUIRED["edge"]):
        problems.append(f"{where}: {row.property} is part of the graph's structure, and no property.")
    if row.name and not _NAME.fullmatch(row.name):
        problems.append(f"{where}: write published_name in letters, digits and _, with a letter first.")
    return problems


def _pattern(settings: dict[str, str], name: str, letters: dict[str, str], needed: str) -> str:
    pattern = ""
    for found in _TOKEN.finditer(settings[name]):
        token = found[0]
        if token in letters:
            pattern += letters[token]
        elif token in [*"-/.:, _"] or (token[0] == "'" and len(token) > 1):
            pattern += token.strip("'").replace("%", "%%")
        else:
            raise Refusal(
                f"pgx_settings.csv: {name} has {token}. It can have {', '.join(letters)}, - / . : , and 'text'."
            )
    if missing := [
        next(key for key in letters if letters[key] == n) for n in needed.split() if n not in pattern
    ]:
        raise Refusal(f"pgx_settings.csv: {name} lacks {' and '.join(missing)}.")
    return pattern

"""Writes a report for a terminal. Whatever a header or a file's name holds, it stays text."""

from collections.abc import Iterator

from fincrime_graph.ingest.profile.report import FileColumn, Report
from fincrime_graph.ingest.profile.seeds import Seeds

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_CASES = {
    "first_load": "this file, first load",
    "daily": "this file, a later date",
    "whole_bank_first_load": "a whole bank this size, first load",
    "whole_bank_daily": "a whole bank this size, a later date",
}


def lines(report: Report, seeds: Seeds) -> Iterator[str]:
    layout = f", {report.encoding}, {_SEPARATORS[report.separator]}" if report.separator else ""
    if (report.header_line or 1) > 1:
        layout += f", header on line {report.header_line}"
    yield f"{report.file}: {report.rows:,} rows, {len(report.columns):,} columns{layout}"
    if report.tables:
        tables = " and ".join(f"{report.source}.{table}" for table in report.tables)
        yield f"Loads as {tables}. Key: {', '.join(report.key)}."
    yield ""
    cells = [_cells(column, report.rows) for column in report.columns]
    yield from _aligned([("column", "filled", "distinct", "loads as", "by"), *cells], "<>><<")

    about = "about " * (report.sampled_rows < report.rows)
    suspects = [
        f"{s.column}: {about}{s.rows:,} row{'s' * (s.rows > 1)} {s.message} (see line {s.line})."
        for s in report.suspects
    ]
    yield from _section(
        "Suspect values" + f", from a sample of {report.sampled_rows:,} rows" * bool(about), suspects
    )
    yield from _section("Notes", report.notes)
    costs = [
        (_CASES[case], _time(c.seconds), f"{c.memory_gb} GB", f"{c.disk_mb:,} MB")
        for case, c in report.forecast.items()
    ]
    forecast = _aligned([("", "time", "memory", "disk added"), *costs], "<>>>") if costs else []
    yield from _section("Forecast for two cores, scaled from benchmarks (not measured)", forecast)
    for name, rows in report.seed_rows.items():
        replaced = [str(line) for row in rows if (line := seeds.line(name, row))]
        yield ""
        yield f"# {seeds.file(name)}" + f", in place of line {', '.join(replaced)}" * bool(replaced)
        yield from seeds.to_paste(name, rows).splitlines()
    yield from _section("To settle first", report.questions)
    yield from _section("A run would stop", report.stops)
    if report.loads:
        needs = "With these rows" if report.seed_rows else "With no new seed rows"
        yield ""
        yield f"{needs}, the file loads from {report.source}/<date>/ in the landing folder."


def _cells(column: FileColumn, rows: int) -> tuple[str, ...]:
    # Rounding must not make a column look full or empty.
    share = column.filled / max(rows, 1)
    filled = f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"
    distinct = "~" * (not column.distinct_is_exact) + f"{column.distinct:,}"
    return " ".join(column.name.split())[:40], filled, distinct, column.loads_as or "-", column.basis or ""


def _aligned(rows: list[tuple[str, ...]], sides: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def _section(title: str, items: list[str]) -> list[str]:
    return ["", f"{title}:", *(f"  {item}" for item in items)] if items else []


def _time(seconds: int) -> str:
    return f"{seconds} s" if seconds < 120 else f"{seconds / 60:.0f} min"

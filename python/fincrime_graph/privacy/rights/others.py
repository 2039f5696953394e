"""Takes other people out of a person's report: their own document can name whoever an order was sent to."""

import re
from collections.abc import Collection, Iterator
from itertools import accumulate, product
from typing import Any

import pyarrow as pa

from fincrime_graph.privacy.rights.phrases import phrase_digest, replaced
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.privacy.rights.values import SHORTEST
from fincrime_graph.sql import literals, registered

_MOST_WORDS = 6
_PHONE = re.compile(r"\d(?:[ ()./-]{0,3}\d){8,}")
_COMPARED = {
    **{column: f"lower({column})" for column in ("name", "email", "national_id")},
    "phone": r"right(regexp_replace(phone, '\D', '', 'g'), 9)",
}


def mask_others(store: Store, records: Collection[str], cells: list[tuple[dict[str, Any], str]]) -> None:
    """`cells` are rows, each with the column of a text."""
    if not (texts := {row[column] for row, column in cells}):
        return
    phrases = pa.array({phrase for text in texts for phrase in _phrases(text)}, pa.string())
    held = " union all ".join(
        f"""select record_key, {column} as value, {compared} as compared
        from {store.current("graph.customer")} semi join _phrases on {compared} = phrase"""
        for column, compared in _COMPARED.items()
    )
    with registered(store.con, _phrases=pa.table({"phrase": phrases})):
        others = store.column(f"""
            select any_value(value) from ({held})
            group by compared having not bool_or(record_key in ({literals(records)}))""")
    digests = set(map(phrase_digest, others))
    masked = {text: replaced(text, digests, "[another person]") for text in texts}
    for row, column in cells:
        row[column] = masked[row[column]]


def _phrases(content: str) -> Iterator[str]:
    """Each run of a few words, which a join can look up faster than every value can be searched for."""
    for number in _PHONE.findall(content):
        # A date or an amount may follow the phone, so it can end with any group of digits.
        endings = accumulate(re.findall(r"\d+", number), lambda last, group: (last + group)[-9:], initial="")
        yield from (ending for ending in endings if len(ending) == 9)
    for text in re.split(r'[<>"/]', content.lower()):
        # A file's name joins words in other ways.
        for words in (text.split(), re.findall(r"[^\W_]+", text)):
            for start, length in product(range(len(words)), range(1, _MOST_WORDS + 1)):
                phrase = " ".join(words[start : start + length])
                yield from (each for each in (phrase, phrase.strip(".,;:!?()'")) if len(each) >= SHORTEST)

"""Other people are taken out of the texts in a person's report."""

from fincrime_graph.privacy.rights.others import mask_others
from fincrime_graph.privacy.rights.store import Store

CUSTOMERS = """
    select *, null::varchar as email, null::varchar as national_id
    from (values
        ('bank:own', 'Ann Lee', '020 7946 0001'),
        ('bank:1', 'Tom Okafor', '020 7946 0958'),
        ('bank:2', 'Eva Peña', '01.23.45.67.89'),
        ('bank:3', 'Jan Vogel', '0171/5550101')
    ) as given(record_key, name, phone)"""
MASKED = {
    "Ann Lee, 020 7946 0001, for Tom Okafor": "Ann Lee, 020 7946 0001, for [another person]",
    "Ring +44 20 7946 0958.": "Ring +[another person].",
    "Ring 020.7946.0958": "Ring [another person]",
    "Ring 020 7946 0958 24 hours a day": "Ring [another person] 24 hours a day",
    "Ring 01 23 45 67 89": "Ring [another person]",
    "Ring 0171 / 5550101": "Ring [another person]",
    "Order 987654321 of 2024-01-02": "Order 987654321 of 2024-01-02",
}


def test_their_names_and_phones_are_masked_however_they_are_written(draft):
    draft.write_table("graph.customer", CUSTOMERS)
    for text, expected in MASKED.items():
        row = {"content": text}
        mask_others(Store.of(draft), ["bank:own"], [(row, "content")])
        assert row["content"] == expected

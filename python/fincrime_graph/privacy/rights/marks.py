"""Works out what an erasure of the chosen subjects covers, and which landed files hold it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date

from fincrime_graph.ingest.documents.envelope import SHARED_TEXTS
from fincrime_graph.ingest.documents.inbox import is_sent
from fincrime_graph.privacy.discovery.tables import FILES, FINDINGS, SUBJECT_FINDINGS, normalised
from fincrime_graph.privacy.rights import subjects, values
from fincrime_graph.privacy.rights.entries import MARKS, Mark, digest_of, is_marked
from fincrime_graph.privacy.rights.phrases import mentions, phrase_digest
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.sql import identifiers, literal, literals

_COUNTERPARTY = [
    "counterparty_account_id",
    "counterparty_institution_id",
    "counterparty_name",
    "counterparty_address",
]
_PAYEE = f"json_array({', '.join(_COUNTERPARTY)})::varchar"
_PAYMENT = digest_of("record_key", "payments.account_key")


def find_marks(store: Store, day: date) -> dict[int, dict[str, list[str]]]:
    """By subject and kind, the digests."""
    payments = store.received("transactions", **dict.fromkeys(_COUNTERPARTY, "varchar"))
    # Another bank may use the same account number.
    to_holding = f"""
        from {payments} as payments inner join holdings on counterparty_account_key = holdings.account_key
        where (counterparty_institution_id is null or counterparty_institution_id = institution_id)"""
    is_erased = f"(not is_joint and closed_on <= {literal(day)})"
    names = f"""
        select subject, lower(unnest(list_concat([name], other_names)))
        from {store.versions("graph.customer")} inner join subjects using (record_key)"""
    queries = {
        Mark.customer: f"select subject, {digest_of('record_key')} from subjects",
        Mark.account: f"select subject, {digest_of('account_key')} from holdings where {is_erased}",
        Mark.closed_account: f"select subject, {digest_of('account_key')} from holdings where left_on is null",
        Mark.tie: f"""
            select subject, {digest_of("customer_key", "account_key")} from holdings where left_on is null
            union all
            select subject, {digest_of("record_key", "other_key")}
            from ({subjects.relationships(store)}) where left_on is null""",
        Mark.counterparty: f"select subject, {digest_of('right_key')} from ({_counterparties(store)})",
        Mark.payment: f"""
            select subject, {_PAYMENT} {to_holding} and {is_erased}
            union all
            select subject, {_PAYMENT} from {payments} as payments inner join ({_payees(store)}) on {_PAYEE} = payee""",
        Mark.joint_payment: f"""
            select subject, {_PAYMENT} {to_holding}
                and not coalesce({is_erased}, false) and (subject, lower(counterparty_name)) in ({names})""",
        Mark.finding: f"select subject, {digest_of('normalised')} from ({_findings(store)})",
    }
    found: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for kind, query in queries.items():
        rows = f"({query}) as _(subject, digest)"
        grouped = f"select subject, list(distinct digest order by digest) from {rows} group by subject"
        for subject, digests in store.con.execute(grouped).fetchall():
            found[subject][kind] = digests
    for subject, spellings in _phrases(store).items():
        found[subject][Mark.phrase] = sorted(set(map(phrase_digest, spellings)))
    return found


def _phrases(store: Store) -> dict[int, list[str]]:
    """A lone word is left out, since it may be any text's."""
    held = _held(store, address="addresses")
    query = f"""
        with own as materialized (
            select subject, kind, value from ({held}) inner join subjects using (record_key)
            union
            select subject, kind, value from ({_cards(store)}) inner join holdings using (account_key)
            where not is_joint
        )
        from own anti join (from ({held}) anti join subjects using (record_key)) as others
            on lower(own.value) = lower(others.value)
        where length(own.value) >= {values.SHORTEST} and regexp_matches(own.value, '[0-9 @]')"""
    found = defaultdict(list)
    for subject, kind, value in store.con.execute(query).fetchall():
        found[subject].append(value)
        if kind == "name":
            first, *_, last = value.split()[:1] + value.split()
            found[subject] += [f"{first} {last}", f"{last} {first}"]
    return found


def _counterparties(store: Store) -> str:
    """Those last matched to a subject and to nobody else."""
    return f"""
        select subject, right_key
        from (
            select left_key, right_key
            from {store.versions("matching.matches")}
            where left_type = 'customer' and right_type = 'derived_entity'
            group by ruleset, left_key, right_key having arg_max(status, _date) = 'accepted'
        )
        left join subjects on left_key = record_key
        qualify bool_and(subject is not null) over (partition by right_key)"""


def _payees(store: Store) -> str:
    """How transactions have spelled those counterparties."""
    return f"""
        select distinct subject, {_PAYEE} as payee
        from {store.versions("graph.transaction")}
        inner join ({_counterparties(store)}) on right_key = if(source_type = 'account', target_key, source_key)
        where 'derived_entity' in (source_type, target_type)"""


def _cards(store: Store) -> str:
    return f"""
        select record_key as account_key, 'card' as kind, card_number as value
        from {store.received("accounts", card_number="varchar")}"""


def _held(store: Store, **more: str) -> str:
    """Each value that a party record has had. `more` gives further columns, with their plurals."""
    lists = {"name": "names", "email": "emails", "phone": "phones", "national_id": "identifiers", **more}
    return " union all ".join(
        f"""select record_key, '{column}' as kind, unnest(list_concat([{column}], other_{plural})) as value
        from {store.versions("graph.customer")}"""
        for column, plural in lists.items()
    )


def _findings(store: Store) -> str:
    """The values, as findings are compared, that are a subject's and that no other record has."""
    cards, held = _cards(store), _held(store)
    spelled = normalised("kind", "if(kind = 'name', lower(value), value)")
    return f"""
        with held as not materialized (select *, {spelled} as normalised from ({held})),
        found as (from {store.versions(FINDINGS)}),
        own as materialized (
            select subject, normalised from held inner join subjects using (record_key)
            union
            select subject, {spelled} from ({cards}) inner join holdings using (account_key) where not is_joint
            union
            select subject, normalised
            from {store.current(SUBJECT_FINDINGS)} inner join subjects using (record_key)
            inner join found using (file, data_class, value)
            union
            select subject, found.normalised
            from (from held inner join subjects using (record_key)) as named
            inner join found on lower(found.value) = named.normalised
        ),
        others as (
            select normalised from held anti join subjects using (record_key)
            union all
            select normalised
            from {store.current(SUBJECT_FINDINGS)} anti join subjects using (record_key)
            inner join found using (file, data_class, value)
            union all
            select found.normalised
            from (from held anti join subjects using (record_key) where kind = 'name') as named
            inner join found on lower(found.value) = named.normalised
        )
        from own anti join others using (normalised) where normalised is not null"""


def landed_files(store: Store) -> list[str]:
    """The files that brought what the marks cover, the full extracts that repeated it, and the documents."""
    findings = f"{store.versions(FINDINGS)} where {is_marked('normalised', Mark.finding)}"
    found = store.column(f"select unnest([file, landed_file]) from {findings}")
    for inflow in (inflow for inflow in store.inflows if inflow.is_personal):
        versions = store.versions(inflow.name)
        rows = f"select source_file, _date, _change from {inflow.covered(versions)}"
        for condition in set(inflow.blanks().values()):
            rows += f" union all select source_file, _date, _change from {versions} where {condition}"
        found += store.column(f"""
            with own as materialized ({rows}),
            held as (select min(_date) as since, {subjects.GONE_ON} as gone_on from own),
            extracts as (
                from {store.current("landing.files")}, held
                where (source, input_table) = ({literals([inflow.source, inflow.input_table])}) and load_type = 'full'
            )
            select source_file from own
            union
            select file from extracts where business_date >= since and business_date <= coalesce(gone_on, 'infinity')
                and (status = 'superseded' or business_date is distinct from gone_on)""")
    # The erasure reaches the inbox itself.
    return sorted({file for file in [*found, *_mentioning(store)] if file and not is_sent(file)})


def _mentioning(store: Store) -> Iterator[str]:
    """The files that have the values in a path, or in a text that is not the subjects' own."""
    digests = set(store.column(f"select digest from {MARKS} where kind = '{Mark.phrase}'"))

    def files(name: str, file: str, columns: Collection[str]) -> set[str]:
        texts = (
            f"select unnest([{identifiers(columns)}]) as text, {file} as holder from {store.versions(name)}"
        )
        rows = store.con.execute(
            f"select text, list(distinct holder) from ({texts}) group by text"
        ).fetchall()
        return {each for text, holders in rows if text and any(mentions(text, digests)) for each in holders}

    yield from files(FILES, "file", ["file"]) | files(FINDINGS, "landed_file", ["file"])
    phrases = [value for value in values.identifying(store) if not value.isalpha()]
    for name in (inflow.name for inflow in store.inflows if inflow.input_table == "documents"):
        is_held = values.holds_any({"content": "VARCHAR"}, phrases)
        yield from store.column(f"select distinct source_file from {store.versions(name)} where {is_held}")
        yield from files(name, "source_file", SHARED_TEXTS)
        # Which file of its folder brought an event is not kept.
        if folders := {file.rpartition("/")[0] for file in files(name, "source_file", ["provenance"])}:
            yield from store.column(f"""
                select file from {store.current("landing.files")}
                where regexp_replace(file, '/[^/]*$', '') in ({literals(folders)}) and file ilike '%provenance%'""")

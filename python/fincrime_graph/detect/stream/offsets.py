"""Who may advance which partition, and from where. The store decides both: Kafka's group only proposes."""

from collections.abc import Collection, Mapping

from fincrime_graph.detect.stream.store import Store

# None stands for a partition's beginning.
Positions = dict[int, int | None]


class Fenced(Exception):
    """Another worker has taken a partition since this one read from it."""


def positions(store: Store) -> Positions:
    return dict(store.rows("select partition, position from partitions"))


def owned(store: Store, owner: str) -> Positions:
    return dict(store.rows("select partition, position from partitions where owner = ?", owner))


def claim(store: Store, owner: str, partitions: Collection[int]) -> Positions:
    """From this commit on, whoever had them before can store nothing of them."""
    query = "insert into partitions (partition, owner) values (?, ?) on conflict do update set owner = excluded.owner"
    with store.writing():
        store.rows("update partitions set owner = null where owner = ?", owner)
        store.db.executemany(query, [(partition, owner) for partition in partitions])
        return owned(store, owner)


def advance(store: Store, owner: str, before: Mapping[int, int | None], after: Mapping[int, int]) -> None:
    """Call it within the transaction that stores what was read."""
    if not before.items() <= owned(store, owner).items():
        raise Fenced
    moved = [(position, partition) for partition, position in after.items()]
    store.db.executemany("update partitions set position = ? where partition = ?", moved)


def note_endings(store: Store, endings: Mapping[int, int]) -> None:
    query = """
        insert into partitions (partition, ending) values (?, ?) on conflict do update set ending = excluded.ending"""
    store.db.executemany(query, endings.items())


def reset(store: Store, starts: Mapping[int, int | None]) -> None:
    """It fences whoever has them."""
    store.db.executemany("replace into partitions (partition, position) values (?, ?)", starts.items())


def note_partitions(store: Store, partitions: Collection[int]) -> None:
    """One that was added to the topic holds the watermark back from now on."""
    store.db.executemany(
        "insert or ignore into partitions (partition) values (?)", [(p,) for p in partitions]
    )

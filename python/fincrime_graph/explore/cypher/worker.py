"""The process that holds Ladybug: it builds a graph in memory from its input, answers one query and ends."""

import os
import pickle
import re
import resource
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa

if TYPE_CHECKING:
    from ladybug import Connection

FAILED, TOO_LARGE = 3, 4

_OUT_OF_MEMORY = re.compile(r"Buffer manager exception|bad_alloc|Unable to allocate")
# Address space for Python, its libraries and the stacks of threads.
_BASE, _PER_THREAD = 500_000_000, 80_000_000


def main(seconds: float, memory: int, threads: int) -> int:
    # The signal ends the process even inside compiled code, and after its parent has gone.
    signal.setitimer(signal.ITIMER_REAL, seconds)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with answers:
        try:
            rows = _answer(_connect(memory, threads), sys.stdin.buffer)
        except (RuntimeError, MemoryError, pa.ArrowException) as error:
            answers.write(_message(error).encode())
            return (
                TOO_LARGE if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)) else FAILED
            )
        with pa.ipc.new_stream(answers, rows.schema) as stream:
            stream.write_table(rows)
    return 0


def _connect(memory: int, threads: int) -> "Connection":
    import ladybug

    # Ladybug maps these two regions at once, and fills them with `memory` at most. Its heap gets as much again.
    region = 1 << max(memory.bit_length(), 23)
    _limit(resource.RLIMIT_DATA, region + memory + memory + _BASE + threads * _PER_THREAD)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_FSIZE, 0)
    database = ladybug.Database(
        buffer_pool_size=memory, max_db_size=region, max_num_threads=threads, compression=False
    )
    return ladybug.Connection(database)


def _answer(con: "Connection", orders: BinaryIO) -> pa.Table:
    text, given = pickle.load(orders)
    while not isinstance(given, dict):
        # Names in the rows would be read as Cypher.
        rows = given and given.rename_columns([f"c{n}" for n in range(given.num_columns)])
        con.execute(text, {"rows": rows} if rows else {})
        text, given = pickle.load(orders)
    # Behind the check of the query's text: from here on nothing can be changed, and no file or socket opened.
    con.execute("begin transaction read only")
    con.execute("return $first_use_imports", {"first_use_imports": [1]})
    _limit(resource.RLIMIT_NOFILE, 0)
    result = con.execute(text, given)
    assert not isinstance(result, list)
    return result.get_as_arrow(100_000)


def _limit(kind: int, most: int) -> None:
    with suppress(ValueError):  # A lower limit is in force.
        resource.setrlimit(kind, (most, most))


def _message(error: Exception) -> str:
    """Without the backticks that were added, and so without the lines that point into the query."""
    text = str(error).replace("`", "")
    return re.split(r" \(line: \d+, offset", text)[0].strip()


if __name__ == "__main__":
    # Freeing a large graph piece by piece takes seconds.
    os._exit(main(float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))

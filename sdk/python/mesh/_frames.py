"""The frames of `mesh stream`: a byte for the kind, a 64-bit size, and the body."""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import IO

_HEAD = struct.Struct("<cQ")
PAIR = struct.Struct("<QQ")
CLOSE = _HEAD.pack(b"Z", 0)


def add(shared: bytes, items: Sequence[bytes]) -> list[bytes]:
    """In pieces, which spares large items a copy."""
    sizes = [*map(len, items)]
    table = struct.pack(f"<{len(sizes)}Q", *sizes)
    head = _HEAD.pack(b"A", PAIR.size + len(shared) + len(table) + sum(sizes))
    return [head, PAIR.pack(len(items), len(shared)), shared, table, *items]


def cancel(items: Sequence[int]) -> list[bytes]:
    """A frame for each run of neighbours."""
    runs: list[list[int]] = []
    for item in sorted(items):
        if runs and runs[-1][1] == item - 1:
            runs[-1][1] = item
        else:
            runs.append([item, item])
    return [_HEAD.pack(b"X", PAIR.size) + PAIR.pack(*run) for run in runs]


def read(source: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Up to the last whole frame."""
    while len(head := source.read(_HEAD.size)) == _HEAD.size:
        kind, size = _HEAD.unpack(head)
        body = source.read(size)
        if len(body) < size:
            return
        yield kind, body


def numbers(body: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(body) // 8}Q", body)


def results(body: bytes) -> Iterator[tuple[int, tuple[int, int, bytes]]]:
    """Each item's number, with its integer, whether it failed, and its bytes."""
    (count,) = struct.unpack_from("<Q", body)
    items = struct.unpack_from(f"<{count}Q", body, 8)
    values = struct.unpack_from(f"<{count}q", body, 8 + 8 * count)
    failed = body[8 + 16 * count : 8 + 17 * count]
    sizes = struct.unpack_from(f"<{count}Q", body, 8 + 17 * count)
    bounds = pairwise(accumulate(sizes, initial=8 + 25 * count))
    bodies = [body[start:end] for start, end in bounds]
    return zip(items, zip(values, failed, bodies, strict=True), strict=True)

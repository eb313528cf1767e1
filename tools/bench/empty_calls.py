"""empty_calls.py mesh|pool CALLS WORKERS prints the seconds that a map of empty calls takes.

The time runs from making the executor to the end of its shutdown, with the default chunk size.
"""

import sys
import time
from concurrent.futures import Executor, ProcessPoolExecutor

import mesh


def nothing(_: int) -> None:
    pass


def main(kind: str, calls: int, workers: int) -> None:
    start = time.perf_counter()
    executor: Executor = mesh.Executor() if kind == "mesh" else ProcessPoolExecutor(workers)
    with executor:
        results = list(executor.map(nothing, range(calls)))
    seconds = time.perf_counter() - start
    if results != [None] * calls:
        sys.exit(f"expected {calls} results of None")
    print(seconds)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

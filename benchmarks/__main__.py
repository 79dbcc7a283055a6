"""python -m benchmarks [NAME...]"""

import sys

from benchmarks import arenas, compare, demo, fields, library, lifecycle, live, page, queries, ranks, worker

BENCHMARKS = {
    "library": library.speed,
    "riix": library.beside_riix,
    "json": compare.json_writers,
    "scaling": library.scaling,
    "start": library.start,
    "demo": demo.first_board,
    "memory": library.memory,
    "fit": library.fit,
    "races": fields.races,
    "fields": fields.cost,
    "tables": library.tables,
    "arenas": arenas.cost,
    "kernel": library.floor,
    "history": queries.history,
    "boards": queries.boards,
    "throughput": worker.throughput,
    "transform": worker.transform,
    "python-peers": worker.python_peers,
    "bytes": worker.broker_bytes,
    "worker-scaling": worker.scaling,
    "latency": live.latency,
    "under-queries": live.under_queries,
    "restore": live.restore,
    "takeover": live.takeover,
    "lifecycle": lifecycle.changes,
    "following": lifecycle.following,
    "season": lifecycle.season,
    "page": page.opening,
    "ranks": ranks.main,
    "soak": live.soak,
}

# These need OTHER_PYTHON, and run only when they are named.
COMPARISONS = {"compare": compare.library, "compare-rate": compare.command, "compare-worker": worker.compare}

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"## {name}", flush=True)
        (BENCHMARKS | COMPARISONS)[name]()

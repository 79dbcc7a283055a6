"""The demo's worker. It compiles while Kafka is fetched and started, and runs once its standard input is closed."""

import sys

import stream_rating.worker.main  # noqa: F401  It is slow to import the first time.
from stream_rating.cli import main
from stream_rating.contract.settings import Models
from stream_rating.pipeline.warm import warm_model

if __name__ == "__main__":
    warm_model(Models(ranks=True).default, with_fields=False)  # the feed has none, and their kernel takes the longest
    sys.stdin.read()
    main()

"""The worker: Kafka, HTTP and metrics around the shards."""

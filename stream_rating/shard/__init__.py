"""Turns input records into outputs and rows to store, without Kafka, so the worker and the CLI give the same bytes."""

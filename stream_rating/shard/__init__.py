"""Records in, writes out. It has no Kafka in it, so the worker and the command line give the same bytes."""

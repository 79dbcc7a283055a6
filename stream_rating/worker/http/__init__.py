"""The worker's HTTP server: queries, probes, metrics and the page."""

"""What users may rely on: events in and out, refusals and settings."""

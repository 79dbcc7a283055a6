"""The stored format, which changelogs, state files and `Rater.save` share. docs/architecture.md lays it out."""

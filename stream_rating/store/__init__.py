"""The stored format, which changelogs, state files and `Rater.save` share. docs/storage.md lays it out."""

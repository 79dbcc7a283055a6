"""The one way through for every event: decode, check, admit, rate, encode. `core` runs the stages in that order."""

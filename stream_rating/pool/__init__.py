"""The state around the rating model: pools, players, remembered ids, the match log, boards and control events."""

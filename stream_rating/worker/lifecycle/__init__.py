"""An app's life: how it starts, follows another, is promoted, backed up, restored and erased from.

All of it keeps one rule: `(pool, epoch, seq)` never names two different records.
"""

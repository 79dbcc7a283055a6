"""Which shard a pool lives on."""

from functools import lru_cache

from aiokafka.partitioner import murmur2


@lru_cache(maxsize=1 << 15)
def home_of(pool: str, partitions: int) -> int:
    """The partition that Java's default partitioner gives the pool's name."""
    return int(murmur2(pool.encode()) & 0x7FFFFFFF) % partitions

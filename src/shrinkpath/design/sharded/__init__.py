"""X that no one machine need hold, or that stays on a device. Fits read only sums over rows."""

from .design import ShardedDesign, refuse
from .shards import as_shards, is_sharded

__all__ = ["ShardedDesign", "as_shards", "is_sharded", "refuse"]

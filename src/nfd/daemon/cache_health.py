"""Whether a cache of API objects can be trusted, and since when. An informer states it, and decisions depend on it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CacheHealth:
    current_since: float | None = 0.0
    """It is None while changes may be going unseen. An interruption of a few seconds does not move it."""
    is_crd_missing: bool = False
    """Whether the kind's CRD is being deleted or is gone, so that the absence of an object means nothing."""
    crd_returned_at: float | None = None
    is_forbidden: bool = False

    @property
    def is_current(self) -> bool:
        return self.current_since is not None


CURRENT = CacheHealth()
STALE = CacheHealth(current_since=None)

"""Cuts work into blocks that fit the processor's cache."""

CACHE_BYTES = 2**19


def cut(total: int, most: int) -> list[slice]:
    """Slices of `range(total)`, at most `most` long (or 1). Only the last may be shorter than the rest."""
    if not total:
        return []
    size = -(-total // -(-total // max(most, 1)))
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]

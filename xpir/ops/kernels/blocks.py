"""Cuts work into blocks that fit the processor's cache."""

CACHE_BYTES = 2**19


def cut(total: int, most: int) -> list[slice]:
    """Near-equal slices of `range(total)`, none longer than `most` (or than 1, if that is more)."""
    count = -(-total // max(most, 1))
    return [slice(total * index // count, total * (index + 1) // count) for index in range(count)]

"""Greedy suppression of overlapping boxes."""

import numpy as np


def best_boxes(
    boxes: np.ndarray,
    scores: np.ndarray,
    candidate: np.ndarray,
    top: int,
    most: int,
    threshold: float,
    border: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The classes and numbers of one image's surviving boxes, by class and then by score.

    Each class offers its `top` best candidates. They are visited best first across all classes, so that the
    work ends as soon as `most` are kept.
    """
    numbers = []
    for row, marks in zip(scores, candidate, strict=True):
        offered = np.flatnonzero(marks)
        if len(offered) > top > 0:
            offered = offered[row[offered] >= np.partition(row[offered], -top)[-top]]
        numbers.append(offered[np.argsort(-row[offered], kind="stable")[:top]])
    counts = [len(each) for each in numbers]
    classes, number, ends = (
        np.repeat(np.arange(len(counts)), counts),
        np.concatenate(numbers),
        np.cumsum(counts),
    )
    corners = np.ascontiguousarray(boxes[number].T)
    low, high = corners[:2], corners[2:]
    area = np.where((high < low).any(0), 0, (high - low + border).prod(0))

    pending, kept = np.ones(len(number), bool), []
    for index in np.argsort(-scores[classes, number], kind="stable").tolist():
        if len(kept) == most:
            break
        if pending[index]:
            kept.append(index)
            rivals = slice(index + 1, ends[classes[index]])
            its_low, its_high = low[:, index, None], high[:, index, None]
            width, height = (
                np.minimum(high[:, rivals], its_high) - np.maximum(low[:, rivals], its_low) + border
            )
            apart = ((low[:, rivals] > its_high) | (high[:, rivals] < its_low)).any(0)
            shared = width * height
            pending[rivals] &= np.where(apart, 0, shared / (area[rivals] + area[index] - shared)) <= threshold
    kept.sort()
    return classes[kept], number[kept]

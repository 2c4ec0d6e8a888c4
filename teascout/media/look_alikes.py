"""Which photos show the same leaves, from their looks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from teascout.media.thumbnails import layouts

# Likeness is the cosine between two layouts. Leaves on a plain background reach all three.
NEAR_COPY = 0.8
SAME_BUSH = 0.6  # about one pair of separate bushes in 100,000 is more alike
SAME_BUSH_IF_NEXT = 0.4  # and one in 1,000; a photo has only one that follows it

_BLOCK = 512  # photos compared at once with all before them


def earlier_look_alikes(vectors: np.ndarray, likeness: float) -> Iterator[tuple[int, np.ndarray]]:
    """Each layout that has any, with the indices of those before it.

    The pairs are never all held: from a fixed camera, every photo may resemble every other.
    """
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK] @ vectors[: start + _BLOCK].T > likeness
        for index, alike in enumerate(block, start):
            if alike[:index].any():
                yield index, np.flatnonzero(alike[:index])


def scenes(
    looks: Sequence[bytes], also: Iterable[tuple[int, int]] = (), near_copies: bool = False
) -> np.ndarray:
    """Each photo's scene, as the index of its first photo. Give them in the order taken.

    A scene holds a photo's look-alikes and theirs, and `also`'s pairs. With `near_copies`, the
    order means nothing, and another view of the same bush is not enough.
    """
    vectors = layouts(looks)
    if not near_copies:
        follows = np.einsum("ij,ij->i", vectors[:-1], vectors[1:]) > SAME_BUSH_IF_NEXT
        also = chain(((index, index + 1) for index in np.flatnonzero(follows).tolist()), also)
    groups = np.arange(len(looks))
    alike = earlier_look_alikes(vectors, NEAR_COPY if near_copies else SAME_BUSH)
    for members in chain(
        (np.append(others, index) for index, others in alike), map(np.array, also)
    ):
        met = groups[members]
        first = met.min()
        for other in np.unique(met[met != first]):
            groups[groups == other] = first
    return groups

"""Anchor shapes fitted to the boxes that training will show."""

import numpy as np
from sklearn.cluster import KMeans

from teascout.training.networks.detector import ANCHORS_A_CELL, STRIDES


def fit_anchors(sizes_wh: np.ndarray, seed: int) -> np.ndarray:
    """(strides, anchors a cell, 2), small to large. Clustered in ratio, as they are matched."""
    clusters = KMeans(len(STRIDES) * ANCHORS_A_CELL, n_init=4, random_state=seed)
    anchors = np.exp(clusters.fit(np.log(sizes_wh)).cluster_centers_)
    return anchors[anchors.prod(1).argsort()].reshape(len(STRIDES), ANCHORS_A_CELL, 2)

"""Ridge regressions of each entity's traits on those of all the others, in closed form.

With traits X (N, T) and K the inverse of X·Xᵀ plus a diagonal, the weight of entity j in the
regression of entity i is -K[i, j] / K[i, i] (Steck 2019). Unlike a cosine, it gives no credit for
what a third entity already explains.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse

from kgweave.graph.adjacency import Adjacency
from kgweave.kernels.inversion import invert_lower
from kgweave.progress import in_batches

RIDGE = 10.0
DROPOUT = 0.5  # as a penalty in proportion to an entity's own traits

_ROWS = 512
_SAMPLED = 200_000
_AXES = 32


def traits_of(graph: Adjacency) -> sparse.csr_array:
    """(N, T): an entity's edges, and its neighbours by whichever relation. Rare ones weigh more."""
    entities, anchors = len(graph.degrees), graph.anchors
    is_new = (np.diff(anchors, prepend=-1) != 0) | (np.diff(graph.relations, prepend=-1) != 0)
    ones = np.ones(len(anchors), np.float32)
    typed = sparse.csr_array((ones, (graph.answers, is_new.cumsum() - 1)), (entities, is_new.sum()))
    plain = sparse.csr_array((ones, (graph.answers, anchors)), (entities, entities)).sign()
    traits = sparse.hstack([typed, plain], format="csr")
    traits.data *= (traits.sum(0).clip(1) ** -0.25)[traits.indices]
    return traits


def likeness(
    traits: sparse.csr_array, block: int, kept: int, rng: np.random.Generator
) -> sparse.csr_array:
    """K (N, N): its diagonal, and about `kept` strongest entries a row.

    It is exact for up to `block` entities. More are split into groups of alike ones.
    """
    groups = _groups(traits, block, rng)
    parts = [_strongest(_inverse(traits[group]), kept, rng) for group in groups]
    places = np.concatenate(groups).argsort()
    return sparse.csr_array(sparse.block_diag(parts, format="csr")[places][:, places])


def _groups(traits: sparse.csr_array, block: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Halve the entities along their main axis until each group fits a block."""
    everyone = np.arange(traits.shape[0])
    if len(everyone) <= block:
        return [everyone]
    units = traits * ((traits * traits).sum(1) + RIDGE)[:, None] ** -0.5
    vectors = rng.standard_normal((len(everyone), _AXES), np.float32)
    for _ in range(4):  # the last round leaves each axis as long as it is important
        vectors = units @ (units.T @ np.linalg.qr(vectors)[0])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9

    def halved(group: np.ndarray) -> Iterator[np.ndarray]:
        if len(group) <= block:
            yield group
            return
        centred = vectors[group] - vectors[group].mean(0)
        axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        for half in np.array_split(group[np.argsort(centred @ axis)], 2):
            yield from halved(half)

    return list(halved(everyone))


def _inverse(traits: sparse.csr_array) -> np.ndarray:
    """The lower triangle of a group's K (M, M)."""
    size = traits.shape[0]
    overlaps = np.zeros((size, size), np.float32)
    for rows in in_batches("Comparing entities", size, _ROWS):
        overlaps[rows, : rows.stop] = (traits[rows] @ traits[: rows.stop].T).toarray()
    np.fill_diagonal(overlaps, overlaps.diagonal() * (1 + DROPOUT) + RIDGE)
    return invert_lower(torch.from_numpy(overlaps)).numpy()


def _strongest(lower: np.ndarray, kept: int, rng: np.random.Generator) -> sparse.csr_array:
    """The symmetric matrix without its weaker partial correlations."""
    size, scales = len(lower), lower.diagonal() ** -0.5
    least = 0.0
    if size > kept:
        one, other = np.sort(rng.integers(size, size=(2, _SAMPLED)), axis=0)
        sample = np.abs(lower[other, one]) * scales[one] * scales[other]
        least = min(float(np.quantile(sample, 1 - kept / size)), 0.5)  # the diagonal's are 1
    strips = []
    for start in range(0, size, _ROWS):
        rows = slice(start, start + _ROWS)
        is_strong = np.abs(lower[rows]) * scales > least / scales[rows, None]
        strips.append(sparse.csr_array(lower[rows] * is_strong))
    strong = sparse.vstack(strips, format="csr")
    return strong + sparse.tril(strong, -1).T

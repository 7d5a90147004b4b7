"""The inverse of a large positive definite matrix, in place and at the speed of `product`."""

import torch
from torch import Tensor

from kgweave.kernels.products import product


def invert_lower(matrix: Tensor, step: int = 768) -> Tensor:
    """Overwrite a symmetric matrix (M, M) with its inverse's lower triangle, and zeros above.

    This is the sweep operator, `step` pivots at a time. Only the lower triangle need be filled.
    """
    strips = [slice(start, start + step) for start in range(0, len(matrix), step)]
    for pivots in strips:
        corner = torch.cholesky_inverse(torch.linalg.cholesky(matrix[pivots, pivots]))
        column = torch.cat([matrix[pivots, : pivots.start].T, matrix[pivots.start :, pivots]])
        solved = product(column, corner.contiguous())
        for rows in strips:
            matrix[rows, : rows.stop] -= product(solved[rows], column[: rows.stop])
        matrix[pivots, : pivots.start] = solved[: pivots.start].T
        matrix[pivots.start :, pivots] = solved[pivots.start :]
        matrix[pivots, pivots] = -corner
    return matrix.neg_().tril_()

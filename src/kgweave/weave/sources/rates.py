"""Evidence from how often entities with as many facts as the candidate have one more."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from kgweave.graph.directions import inverse
from kgweave.weave.sources.base import Named, Source

_BANDS = 16
_BANDS_PER_DOUBLING = 1.5
_RAREST = 1e-5


class Rates(Source):
    """An embedding favours those who already answer a relation often. But where each entity
    answers it once, the missing answers are among those who never do. Good-Turing estimation
    tells which. Entities fall into cells by how often they answer it, and by their other facts.
    A cell's rate is how many entities would be in it with one such fact hidden, for each that is.
    """

    name = "rates"
    usual_weights: Mapping[str, float] = {"rate": 0.3}

    def propose(self, queries: np.ndarray) -> Named:
        out = np.empty((len(queries), len(self.data.entities)), np.float32)
        for relation in np.unique(queries[:, 1]).tolist():
            out[queries[:, 1] == relation] = self._log_rates(relation)
        return {"rate": out}

    def _log_rates(self, relation: int) -> np.ndarray:
        """Of all entities (N,). Only those that answer the relation need work of their own."""
        counts, (cells, sizes) = self._counts, self._cells
        own = slice(*counts.indptr[inverse(relation) :][:2])
        answers, answered = counts.indices[own], counts.data[own]
        offsets = self.data.graph.offsets
        others = offsets[answers + 1] - offsets[answers] - answered
        now, before = _cell(others, answered), _cell(others, answered - 1)
        sizes = sizes + _tally(now) - _tally(cells[answers])
        rates = (_tally(before) + len(answers) / len(cells)) / (sizes + 1)
        row = np.log(rates + _RAREST, dtype=np.float32)[cells]
        row[answers] = np.log((answered + 1) * rates[now] + _RAREST)  # each fact could be hidden
        return row

    @cached_property
    def _counts(self) -> sparse.csc_array:
        return self.data.profiles.counts.tocsc()

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each entity's cell (N,) for a relation that it never answers, and the cells' sizes."""
        cells = _cell(self.data.graph.degrees, np.zeros(1))
        return cells, _tally(cells)


def _cell(others: np.ndarray, answered: np.ndarray) -> np.ndarray:
    high, low = (
        np.minimum(_BANDS_PER_DOUBLING * np.log2(counts + 1.0), _BANDS - 1).astype(np.int64)
        for counts in (others, answered)
    )
    return _BANDS * high + low


def _tally(cells: np.ndarray) -> np.ndarray:
    return np.bincount(cells, minlength=_BANDS**2)

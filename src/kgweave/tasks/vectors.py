"""Entities' vectors: the nearest ones, and files for other tools."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kgweave import store
from kgweave.errors import InputError
from kgweave.kernels.ranks import best
from kgweave.tasks.fitted import Fitted
from kgweave.tasks.predict import check_top
from kgweave.tasks.results import Results


@dataclass(frozen=True)
class Neighbour:
    id: str
    name: str
    similarity: float


def vectors(model: Fitted) -> tuple[list[str], np.ndarray]:
    """The entities' ids, and a vector (N, d) for each."""
    return list(model.data.entities.ids), model.table.copy()


def similar(model: Fitted, entity: str, top: int = 10) -> Results[Neighbour]:
    """The entities nearest to one, by the cosine of their vectors."""
    check_top(top)
    entities, table, lengths = model.data.entities, model.table, model.lengths
    code = entities.find(entity)
    cosines = table @ (table[code] / lengths[code]) / lengths
    nearest = best(cosines[None], min(top + 1, len(entities)), model.seed)[0]
    others = nearest[nearest != code][:top]
    rows = (Neighbour(entities.ids[i], entities.names[i], float(cosines[i])) for i in others)
    return Results(Neighbour, rows)


def export(model: Fitted, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write the vectors with their ids as .npz, .parquet, or word2vec text (.txt or .vec)."""
    ending = Path(path).suffix.lower()
    if ending not in (".npz", ".parquet", ".txt", ".vec"):
        raise InputError(f"Cannot export to {path}: end the name in .npz, .parquet, .txt or .vec.")
    ids, table = model.data.entities.ids, model.table
    with store.writing(Path(path), overwrite=overwrite) as temporary, temporary.open("wb") as file:
        if ending == ".npz":
            np.savez(file, ids=np.array(ids), vectors=table)
        elif ending == ".parquet":
            rows = pa.FixedSizeListArray.from_arrays(table.ravel(), table.shape[1])
            pq.write_table(
                pa.table({"id": ids, "name": model.data.entities.names, "vector": rows}), file
            )
        else:
            file.write(b"%d %d\n" % table.shape)
            numbers = b" %.7g" * table.shape[1] + b"\n"
            for id_, row in zip(ids, table, strict=True):
                # Space separates the fields, so an id's own is percent-encoded.
                word = re.sub(r"[\s%]", lambda match: quote(match[0]), id_)
                file.write(word.encode() + numbers % tuple(row.tolist()))

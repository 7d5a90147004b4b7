"""Write a skewed graph with structure to learn, and no text."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import typer

RELATIONS = 100
GROUP = 100  # entities
NOISE = 0.1
TURNED = 0.05


def generated(entities: int, triples: int, seed: int = 0) -> np.ndarray:
    """Distinct triples (n, 3), in which every entity is a head.

    Entities lie in groups, and a relation leads each group to one other, mostly to its leading
    members. Heads and relations have power-law frequencies. A share of the tails are NOISE, drawn
    as heads are, and a share of the facts are stored TURNED round too, under another relation.
    """
    rng, groups, count = np.random.default_rng(seed), entities // GROUP, int(1.3 * triples)

    def skewed(size: int, power: float) -> np.ndarray:
        return (size * rng.random(count) ** power).astype(np.int64)

    heads, relations = skewed(entities, 3), skewed(RELATIONS - 10, 2.5)
    heads[:entities] = np.arange(entities)
    # Relations that share a destination explain each other.
    leads_to = np.stack([rng.permutation(groups) for _ in range(10)])
    tails = leads_to[relations % 10, heads % groups] + groups * skewed(GROUP, 4)
    tails = np.where(rng.random(count) < NOISE, skewed(entities, 3), tails)
    found = np.stack([heads, relations, tails], axis=1)
    turned = entities + np.flatnonzero(rng.random(count - entities) < TURNED)
    found[turned] = found[rng.integers(triples, size=len(turned)), ::-1]
    found[turned, 1] = RELATIONS - 10 + found[turned, 1] % 10
    firsts = np.unique(found @ [RELATIONS * entities, entities, 1], return_index=True)[1]
    return rng.permutation(found[np.sort(firsts)[:triples]])


def write(path: Path, entities: int = 1_000_000, triples: int = 10_000_000, seed: int = 0) -> None:
    columns = zip("ere", generated(entities, triples, seed).T, strict=True)
    texts = [pc.binary_join_element_wise(kind, pc.cast(ids, "string"), "") for kind, ids in columns]
    options = pa.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pa.csv.write_csv(pa.table(texts, names=["head", "relation", "tail"]), path, options)


if __name__ == "__main__":
    typer.run(write)

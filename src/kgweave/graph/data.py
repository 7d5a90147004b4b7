"""What a model may learn from. There is no test split in it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgweave.graph.adjacency import Adjacency
from kgweave.graph.directions import directed_count
from kgweave.graph.profiles import Profiles
from kgweave.graph.sentences import NO_SENTENCES, Sentences
from kgweave.graph.triples import Triples
from kgweave.graph.vocabulary import UNKNOWN, Vocabulary

NO_TRIPLES = np.empty((0, 3), np.int64)
_DENSE = 5  # triples for each entity


@dataclass(frozen=True)
class TrainingData:
    """`train` (n, 3) feeds the graph; `valid` (m, 3) serves stopping, ranking and calibration."""

    entities: Vocabulary
    relations: Vocabulary
    train: np.ndarray
    valid: np.ndarray
    sentences: Sentences = NO_SENTENCES

    @property
    def is_dense(self) -> bool:
        return len(self.train) >= _DENSE * len(self.entities)

    @cached_property
    def graph(self) -> Adjacency:
        return Adjacency.of(self.train, len(self.entities))

    @cached_property
    def facts(self) -> np.ndarray:
        """The triples that are not missing: train and valid."""
        return np.concatenate([self.train, self.valid]) if len(self.valid) else self.train

    @cached_property
    def known(self) -> Adjacency:
        return Adjacency.of(self.facts, len(self.entities)) if len(self.valid) else self.graph

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles(self.graph, directed_count(len(self.relations)))

    def pairs(self, triples: np.ndarray) -> np.ndarray:
        """One number (n,) for the two ends of each triple (n, 3), in either order."""
        ends = np.sort(triples[:, ::2], axis=1)
        return ends[:, 0] * len(self.entities) + ends[:, 1]

    def encode(self, triples: Triples) -> np.ndarray:
        """Number the triples: (n, 3), with UNKNOWN for ids that the vocabularies lack."""
        entities = self.entities.codes(triples.entities)
        relations = self.relations.codes(triples.relations)
        heads, kinds, tails = triples.codes.T
        return np.stack([entities[heads], relations[kinds], entities[tails]], axis=1)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for triples in (self.train, self.valid):
            digest.update(np.append(triples, UNKNOWN).astype("<i8").data)
        for vocabulary in (self.entities, self.relations):
            for column in vocabulary.table.columns:
                digest.update("\0".join([*column.to_pylist(), "\1"]).encode())
        if len(sentences := self.sentences):
            for numbers in (sentences.rows, sentences.pairs, sentences.spans):
                digest.update(np.ascontiguousarray(numbers, "<i4").data)
            for start in range(0, len(sentences.texts), 2**16):
                texts = sentences.texts[start : start + 2**16].to_pylist()
                digest.update("\0".join(texts).encode())
        return digest.hexdigest()

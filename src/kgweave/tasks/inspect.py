"""How a data set was read, what it holds, and what in it would mislead an evaluation."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgweave.graph.limits import check_size
from kgweave.graph.triples import Triples, among, distinct
from kgweave.graph.twins import twin_relations
from kgweave.io import Dataset, Reading

_EXAMPLES = 3


@dataclass(frozen=True)
class Counts:
    triples: int
    entities: int
    relations: int


@dataclass(frozen=True)
class Twin:
    """Two relations that nearly always imply each other; a symmetric one is its own inverse."""

    first: str
    second: str
    inverted: bool
    overlap: float


@dataclass(frozen=True)
class Finding:
    """Something that would mislead. `kind` is for programs, `message` for people."""

    kind: str
    count: int
    message: str
    examples: list[str]


@dataclass(frozen=True)
class Coverage:
    """Of a corpus's `sentences`, `linked` mention two entities, and `kept` distinct ones are within
    the caps. They cover `pairs` of entities, and `train_triples` of the training triples.
    """

    sentences: int
    linked: int
    kept: int
    pairs: int
    train_triples: int


@dataclass(frozen=True)
class Inspection:
    """`triples` counts distinct ones; `entities` includes those that are listed but in none."""

    triples: int
    entities: int
    relations: int
    named_entities: int
    described_entities: int
    splits: dict[str, Counts]
    files: list[Reading]
    unread: list[str]
    twins: list[Twin]
    findings: list[Finding]
    corpus: Coverage | None


def inspect(dataset: Dataset) -> Inspection:
    graph = _Graph(dataset)
    twins = graph.twins()
    findings = [*graph.shared(), *graph.given_away(twins), *graph.unseen(), *graph.text_gaps()]
    findings += [_lookalikes(graph.entities, "entities"), _lookalikes(graph.relations, "relations")]
    listed = pa.chunked_array([graph.entities, *dataset.entities["id"].chunks])
    coverage, corpora = _corpus(dataset) if dataset.corpora else (None, [])
    return Inspection(
        triples=len(graph.whole),
        entities=pc.count_distinct(listed).as_py(),
        relations=len(graph.relations),
        named_entities=_filled(dataset.entities["name"]),
        described_entities=_filled(dataset.entities["description"]),
        splits={
            name: Counts(len(split), len(split.entities), len(split.relations))
            for name, split in dataset.splits.items()
        },
        files=[*dataset.readings, *corpora],
        unread=list(dataset.unread),
        twins=twins,
        findings=[finding for finding in findings if finding.count],
        corpus=coverage,
    )


def _corpus(dataset: Dataset) -> tuple[Coverage, list[Reading]]:
    # These bring in PyTorch, which the rest of an inspection does not wait for.
    from kgweave.tasks.prepare import split
    from kgweave.text.corpora import gather

    splits = split(dataset)
    kept, tallies = gather(splits.first, dataset.corpora)
    coverage = Coverage(
        sentences=sum(tally.sentences for tally in tallies),
        linked=sum(tally.linked for tally in tallies),
        kept=len(kept.texts),
        pairs=len(kept.starts),
        train_triples=int(kept.cover(splits.whole.train).sum()),
    )
    return coverage, [
        Reading(
            file=str(corpus.path),
            role="corpus",
            format=", ".join(sorted(tally.formats)),
            rows=tally.sentences,
            encoding=", ".join(sorted(tally.encodings)) or None,
            examples=[(text[:200],) for text in tally.examples],
            skipped=tally.skipped,
            skipped_lines=tally.skipped_lines,
        )
        for corpus, tally in zip(dataset.corpora, tallies, strict=True)
    ]


def _filled(column: pa.ChunkedArray) -> int:
    return len(column.filter(pc.not_equal(column, "")))


def _absent(ids: pa.Array, present: pa.Array, kind: str, message: str) -> Finding:
    absent = ids.filter(pc.invert(pc.is_in(ids, present)))
    return Finding(kind, len(absent), message, absent[:_EXAMPLES].to_pylist())


def _lookalikes(ids: pa.Array, role: str) -> Finding:
    """Ids are kept as typed, so one thing that was typed in two ways counts as two."""
    spellings = defaultdict(list)
    for id_ in ids.to_pylist():
        spellings[" ".join(normalize("NFKC", id_).casefold().split())].append(id_)
    groups = [" | ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]
    message = f"sets of {role} whose ids differ only in case, spacing or Unicode form"
    return Finding(f"lookalike_{role}", len(groups), message, groups[:_EXAMPLES])


class _Graph:
    """The splits under one numbering, so that they can be compared."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        splits = dataset.splits
        self.entities = pc.unique(pa.chunked_array([s.entities for s in splits.values()]))
        self.relations = pc.unique(pa.chunked_array([s.relations for s in splits.values()]))
        check_size(len(self.entities), len(self.relations))
        self.codes = {name: self._renumbered(split) for name, split in splits.items()}
        self.whole = distinct(np.concatenate(list(self.codes.values())), len(self.entities))
        self.held_out = [name for name in splits if name != "train"]

    def _renumbered(self, split: Triples) -> np.ndarray:
        entities = pc.index_in(split.entities, self.entities).to_numpy()
        relations = pc.index_in(split.relations, self.relations).to_numpy()
        heads, kinds, tails = split.codes.T
        return np.stack([entities[heads], relations[kinds], entities[tails]], axis=1)

    def _finding(self, kind: str, rows: np.ndarray, message: str) -> Finding:
        shown = Triples(self.entities, self.relations, rows[:_EXAMPLES])
        return Finding(kind, len(rows), message, [" | ".join(triple) for triple in shown])

    def twins(self) -> list[Twin]:
        # Judged on the whole graph: a random split leaves many triples of train without a twin.
        if not len(self.whole):
            return []
        names = self.relations.to_pylist()
        found = twin_relations(self.whole, len(self.entities), len(names))
        return [Twin(names[t.first], names[t.second], t.inverted, t.overlap) for t in found]

    def shared(self) -> list[Finding]:
        return [
            self._finding(
                "shared_triples",
                self.codes[later][among(self.codes[later], self.codes[first], len(self.entities))],
                f"{later} triples that are also in {first}",
            )
            for first, later in combinations(self.codes, 2)
        ]

    def given_away(self, twins: list[Twin]) -> list[Finding]:
        """Held-out triples that a twin relation states in train."""
        if not twins or not self.held_out:
            return []
        number = {name: code for code, name in enumerate(self.relations.to_pylist())}
        train = self.codes["train"][np.argsort(self.codes["train"][:, 1])]
        of_relation = np.split(train, np.searchsorted(train[:, 1], range(1, len(number))))
        implied = []
        for twin in twins:
            for stated, other in {(twin.first, twin.second), (twin.second, twin.first)}:
                rows = of_relation[number[stated]][:, :: -1 if twin.inverted else 1].copy()
                rows[:, 1] = number[other]
                implied.append(rows)
        known = np.concatenate(implied)
        return [
            self._finding(
                "twin_in_train",
                self.codes[name][among(self.codes[name], known, len(self.entities))],
                f"{name} triples that train states reversed, or with a twin relation",
            )
            for name in self.held_out
        ]

    def unseen(self) -> list[Finding]:
        return [
            _absent(
                getattr(self.dataset.splits[name], role),
                getattr(self.dataset.train, role),
                f"unseen_{role}",
                f"{role} of {name} that are not in train",
            )
            for name in self.held_out
            for role in ("entities", "relations")
        ]

    def text_gaps(self) -> list[Finding]:
        findings = []
        for role in ("entities", "relations"):
            listed, used = getattr(self.dataset, role)["id"].combine_chunks(), getattr(self, role)
            if len(listed):
                stray = f"{role} that are listed but in no triple"
                findings.append(_absent(listed, used, f"unmatched_{role}", stray))
                lacking = f"{role} of the triples that are not listed, and so have no text"
                findings.append(_absent(used, listed, f"unlisted_{role}", lacking))
        return findings

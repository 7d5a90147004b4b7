"""From corpora to the sentences that mention two entities of a graph."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from kgweave.errors import warn
from kgweave.graph.data import TrainingData
from kgweave.graph.runs import places, spread
from kgweave.graph.sentences import Sentences
from kgweave.graph.vocabulary import Vocabulary
from kgweave.io.corpus import Corpus, Notes
from kgweave.io.marked import Marked, Mention, Span
from kgweave.io.reading import EXAMPLES
from kgweave.progress import say
from kgweave.text.bags import Bags
from kgweave.text.linking import Linker, Mentions
from kgweave.text.splitting import sentence_bounds, unwrapped
from kgweave.text.wording import entity_texts, mention_spans, read_name

LONGEST_SENTENCE = 2000  # characters
MOST_MENTIONS = 16  # in one sentence
_CHARACTERS_AT_ONCE = 1_000_000
_SECONDS_BETWEEN_LINES = 20
_DOTTED_MID = re.compile(r"^([mg])\.(?=\w+$)")


@dataclass
class Tally(Notes):
    """Of a corpus's `sentences`, `linked` mention two entities and `too_long` were left out."""

    sentences: int = 0
    linked: int = 0
    too_long: int = 0
    examples: list[str] = field(default_factory=list)


def gather(
    data: TrainingData, corpora: Sequence[Corpus], descriptions: bool = False
) -> tuple[Sentences, list[Tally]]:
    """The sentences of `data`, of the corpora and, if asked for, of the descriptions."""
    gatherer, tallies = _Gatherer(data), [Tally() for _ in corpora]
    for corpus, tally in zip(corpora, tallies, strict=True):
        gatherer.take(corpus.read(tally), tally)
        if tally.too_long:
            warn(
                f"{corpus.path}: left out {tally.too_long:,} sentence(s) of more than "
                f"{LONGEST_SENTENCE:,} characters."
            )
        if not tally.linked:
            warn(
                f"No sentence of {corpus.path} mentions two entities of the graph. Plain text "
                "needs the entities' names or aliases (--entities), and marked sentences their ids."
            )
    if descriptions:
        gatherer.take(_described(data.entities), Tally())
    return gatherer.bags.sentences(), tallies


def _described(entities: Vocabulary) -> Iterator[str]:
    """Each sentence of a description, after the name that it may call "it"."""
    for name, description in zip(*entity_texts(entities), strict=True):
        text = unwrapped(description)
        for start, stop in pairwise(sentence_bounds(text)):
            yield f"{name}: {text[start:stop]}" if name else text[start:stop]


class _Gatherer:
    def __init__(self, data: TrainingData) -> None:
        self.data, self.bags = data, Bags(data.sentences)

    @cached_property
    def _linker(self) -> Linker:
        return Linker(self.data)

    def take(self, items: Iterable[str | Marked], tally: Tally) -> None:
        reported = time.monotonic()
        for batch in _batches(items):
            self._take_marked([item for item in batch if isinstance(item, Marked)], tally)
            text = "".join(unwrapped(item) for item in batch if isinstance(item, str))
            for piece in _pieces(text):
                self._take_plain(piece, tally)
            if time.monotonic() > reported + _SECONDS_BETWEEN_LINES:
                reported = time.monotonic()
                say(f"Linking the corpus: {tally.sentences:,} sentences so far")

    def _take_plain(self, text: str, tally: Tally) -> None:
        bounds, mentions = self._linker.link(text)
        is_short = np.diff(bounds) <= LONGEST_SENTENCE + 1
        tally.sentences += len(is_short)
        tally.too_long += int((~is_short).sum())
        both = _paired(mentions)
        both = both[is_short[mentions.sentences[both[:, 0]]]]
        used, rows = np.unique(mentions.sentences[both[:, 0]], return_inverse=True)
        ends = zip(bounds[used].tolist(), bounds[used + 1].tolist(), strict=True)
        texts = [text[start:stop].rstrip() for start, stop in ends]
        spans = mentions.spans[both] - bounds[used[rows], None, None]
        self._add(texts, rows, mentions.entities[both], spans, tally)

    def _take_marked(self, records: list[Marked], tally: Tally) -> None:
        tally.sentences += len(records)
        texts, pairs, spans = [], [], []
        for text, head, tail in records:
            one, other = self._entity(head), self._entity(tail)
            if len(text) > LONGEST_SENTENCE:
                tally.too_long += 1
            elif one is not None and other is not None and one != other:
                options = product(self._spans(text, head, one), self._spans(text, tail, other))
                # Marked mentions may be nested; ones that were searched for may not.
                apart = [pair for pair in options if _gap(pair) >= 0 or (head.span and tail.span)]
                if apart:
                    texts.append(text)
                    pairs.append((one, other))
                    spans.append(min(apart, key=_gap))
        self._add(texts, np.arange(len(texts)), np.array(pairs), np.array(spans), tally)

    def _entity(self, mention: Mention) -> int | None:
        entities = self.data.entities
        found = entities.matches(mention.id or mention.name)
        found = found or entities.matches(_DOTTED_MID.sub(r"/\1/", mention.id))
        # An unknown id is another thing of that name, unless the graph has only names for ids.
        found = found or [
            e for e in entities.matches(mention.name) if entities.ids[e] == entities.names[e]
        ]
        return found[0] if len(found) == 1 else None

    def _spans(self, text: str, mention: Mention, entity: int) -> list[Span]:
        if mention.span:
            return [mention.span]
        entities = self.data.entities
        own = read_name(entities.ids[entity], entities.names[entity])
        names = filter(None, [mention.name, own, *entities.aliases[entity], mention.id])
        return next(filter(None, (mention_spans(name, text) for name in names)), [])

    def _add(
        self, texts: list[str], rows: np.ndarray, pairs: np.ndarray, spans: np.ndarray, tally: Tally
    ) -> None:
        if texts:
            tally.linked += len(texts)
            tally.examples = (tally.examples + texts[:EXAMPLES])[:EXAMPLES]
            self.bags.add(texts, rows, pairs, spans)


def _batches(items: Iterable[str | Marked]) -> Iterator[list[str | Marked]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += len(item if isinstance(item, str) else item.text)
        if size >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


def _pieces(text: str) -> list[str]:
    """Unwrapped text, cut between sentences if a very long line has made it too large to link."""
    if len(text) < 4 * _CHARACTERS_AT_ONCE:
        return [text] if text else []
    starts = sentence_bounds(text)[:-1]
    cuts = [*starts[places(starts // _CHARACTERS_AT_ONCE) == 0], len(text)]
    return [text[start:stop].rstrip() + "\n" for start, stop in pairwise(cuts)]


def _gap(spans: tuple[Span, Span]) -> int:
    return max(spans)[0] - min(spans)[1]


def _paired(mentions: Mentions) -> np.ndarray:
    """The pairs (P, 2) of mentions of different entities in one sentence, the closest first."""
    before = places(mentions.sentences)
    counts = np.where(before < MOST_MENTIONS, before, 0)
    later, earlier = spread(np.arange(len(before)) - before, counts)
    both = np.stack([earlier, later], axis=1)
    both = both[mentions.entities[earlier] != mentions.entities[later]]
    gaps = mentions.spans[both[:, 1], 0] - mentions.spans[both[:, 0], 1]
    return both[np.argsort(gaps, kind="stable")]

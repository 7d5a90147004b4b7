"""What the sources of evidence draw on: the triples, and what the text says."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kgweave.errors import warn
from kgweave.graph.adjacency import Adjacency
from kgweave.graph.data import NO_TRIPLES, TrainingData
from kgweave.progress import say
from kgweave.text import encoders
from kgweave.text.edges import text_edges
from kgweave.text.wording import entity_texts, is_english
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors, packed, unpacked
from kgweave.weave.settings import WeaveSettings

_PROBED_TEXTS = 200


@dataclass(frozen=True)
class Text:
    """`encoded` (N, d) is zero for entities without text; `edges` (n, 3) are TextRelations."""

    encoder: str
    encoded: Tensor
    centre: Tensor
    edges: np.ndarray

    @cached_property
    def vectors(self) -> Tensor:
        """Unit vectors (N, d), without what all texts have in common."""
        return _centred(self.encoded, self.centre)

    def state(self) -> Tensors:
        name, edges = packed(self.encoder), torch.from_numpy(self.edges).int()
        return {"encoder": name, "encoded": self.encoded, "centre": self.centre, "edges": edges}

    @classmethod
    def restored(cls, state: Tensors) -> Self:
        name = unpacked(state["encoder"])
        return cls(name, state["encoded"], state["centre"], state["edges"].long().numpy())


@dataclass(frozen=True)
class Material:
    data: TrainingData
    settings: WeaveSettings
    device: torch.device
    text: Text | None
    thoroughness: float = 1.0  # the share of their epochs that the embeddings make

    @cached_property
    def graph(self) -> Adjacency:
        """The training triples, and the edges that the text implies."""
        if self.text is None or not len(self.text.edges):
            return self.data.graph
        triples = np.concatenate([self.data.train, self.text.edges])
        return Adjacency.of(triples, len(self.data.entities))


def read_text(
    data: TrainingData,
    settings: WeaveSettings,
    device: torch.device,
    run: Run,
    earlier: Material | None = None,
) -> Text | None:
    """Encode and link the entities' text. Texts that `earlier` has encoded keep their vectors."""
    if not settings.text:
        return None
    if earlier and not earlier.text:
        if sum(map(bool, data.entities.descriptions)) > sum(
            map(bool, earlier.data.entities.descriptions)
        ):
            warn("This model was trained without text. Train again to use the descriptions.")
        return None
    if earlier and earlier.data.entities.table.equals(data.entities.table):
        return earlier.text
    names, descriptions = entity_texts(data.entities)
    texts = _joined(names, descriptions)
    if not earlier and sum(map(bool, texts)) < max(2, len(texts) // 100):
        return None

    def compute() -> Tensors:
        if earlier and earlier.text:
            name, centre = earlier.text.encoder, earlier.text.centre
            old = _joined(*entity_texts(earlier.data.entities))
            done = dict(zip(old, earlier.text.encoded, strict=True))
            encoded = _encode(texts, name, settings.tokens, device, done)
        else:
            choices = _encoders(is_english(names, descriptions), settings)
            name = settings.encoder or _affordable(choices, texts, settings.tokens, device, run)
            name = str(Path(name).resolve()) if Path(name).is_dir() else name
            encoded = _encode(texts, name, settings.tokens, device, {})
            centre = encoded.float().sum(0) / (encoded.any(1).sum() + 1)
        vectors = _centred(encoded, centre).numpy()
        edges = text_edges(names, descriptions, vectors) if settings.text_edges else NO_TRIPLES
        return Text(name, encoded, centre, edges).state()

    return Text.restored(run.once("vectors", compute))


def _joined(names: list[str], descriptions: list[str]) -> list[str]:
    return [", ".join(filter(None, pair)) for pair in zip(names, descriptions, strict=True)]


def _centred(encoded: Tensor, centre: Tensor) -> Tensor:
    return normalize(encoded.float() - centre) * encoded.any(1, keepdim=True)


def _encode(
    texts: list[str], name: str, tokens: int, device: torch.device, done: Tensors
) -> Tensor:
    fresh = [text for text in dict.fromkeys(texts) if text and text not in done]
    if fresh:
        vectors = encoders.open_encoder(name, tokens, device).encode(fresh).half()
        done = done | dict(zip(fresh, vectors, strict=True))
    nothing = torch.zeros_like(next(iter(done.values())))
    return torch.stack([done[text] if text else nothing for text in texts])


def _encoders(english: bool, settings: WeaveSettings) -> list[str]:
    """The best first."""
    if not english:
        return [encoders.MULTILINGUAL, encoders.LEXICAL]
    larger = [encoders.LARGER_ENGLISH] if settings.effort == "high" else []
    return [*larger, encoders.ENGLISH, encoders.LEXICAL]


def _affordable(
    names: list[str], texts: list[str], tokens: int, device: torch.device, run: Run
) -> str:
    """The first of the encoders that would not overrun the time budget; or else the last."""
    name, *others = names

    def fits() -> bool:
        if run.deadline is None:
            return True
        encoder = encoders.open_encoder(name, tokens, device)
        sample = [texts[i] for i in run.rng("probe").permutation(len(texts))[:_PROBED_TEXTS]]
        count = run.afford("texts", len(texts), _PROBED_TEXTS, lambda n: encoder.encode(sample[:n]))
        return count == len(texts)

    if not others or run.planned("pretrained", fits):
        return name
    say(f"There is no time for {name} within --minutes, so the {others[0]} encoder is next.")
    return _affordable(others, texts, tokens, device, run.part("smaller"))

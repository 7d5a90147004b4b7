"""Texts to unit vectors."""

import re
import zlib
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kgweave.errors import InputError
from kgweave.kernels.products import training_dtype
from kgweave.progress import in_batches, tracking
from kgweave.text.wording import content_words

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
LARGER_ENGLISH = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LEXICAL = "lexical"

_TOKENS_PER_BATCH = 1024
_LEXICAL_DIM = 384


class Encoder(Protocol):
    def encode(self, texts: list[str]) -> Tensor:
        """(n, d) float32 on the CPU."""


def open_encoder(name: str, tokens: int, device: torch.device) -> Encoder:
    return Lexical(tokens) if name == LEXICAL else Transformer(name, tokens, device)


class Lexical:
    """Words and their character n-grams, hashed with signs. It needs no download."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens
        self._vectors: dict[str, np.ndarray] = {}

    def encode(self, texts: list[str]) -> Tensor:
        out = np.zeros((len(texts), _LEXICAL_DIM), np.float32)
        for rows in in_batches("Reading text", len(texts), 1000):
            self._vectors.clear()
            for row, text in zip(out[rows], texts[rows], strict=True):
                # The name comes first, and counts most.
                for place, word in enumerate(content_words(text)[: self.tokens]):
                    row += self._vector(word) / np.float32(place + 2) ** 0.5
        return normalize(torch.from_numpy(out))

    def _vector(self, word: str) -> np.ndarray:
        if word not in self._vectors:
            marked = f"<{word}>"
            grams = [marked[i : i + n] for n in (3, 4) for i in range(len(marked) - n + 1)]
            hashes = np.array([zlib.crc32(gram.encode()) for gram in [word, *grams]])
            signs = (1 - 2 * (hashes >> 31)) / len(hashes) ** 0.5
            self._vectors[word] = np.bincount(hashes % _LEXICAL_DIM, signs, _LEXICAL_DIM)
        return self._vectors[word]


def pretrained(name: str, alternative: str = "") -> tuple[Any, Any]:
    """The tokenizer and the model with this Hugging Face name, or in this folder."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # `use_kernels` would fetch code from a hub and run it in place of some layers.
        options = {"trust_remote_code": False, "use_kernels": False}
        model = transformers.AutoModel.from_pretrained(name, **options)
    except Exception as error:  # the hub's client and each architecture raise their own
        cause = re.split(r"\n|\. ", str(error).strip())[0]
        remedy = "the folder" if Path(name).exists() else "the name and your connection"
        raise InputError(
            f"Cannot load the text encoder {name} ({cause}). Check {remedy}, or give a local "
            f"folder with --encoder{alternative}."
        ) from error
    return tokenizer, model


class Transformer:
    """The mean of the last layer of a Hugging Face model, given by name or as a folder."""

    def __init__(self, name: str, tokens: int, device: torch.device) -> None:
        self.tokenizer, model = pretrained(
            name, f", or use --encoder {LEXICAL}, which needs no download"
        )
        self.model: Any = model.to(device, training_dtype(device)).eval()
        self.tokens, self.device = min(tokens, self.tokenizer.model_max_length), device

    @torch.no_grad()
    def encode(self, texts: list[str]) -> Tensor:
        ids = []
        for start in range(0, len(texts), 4096):
            part = texts[start : start + 4096]
            ids += self.tokenizer(part, truncation=True, max_length=self.tokens)["input_ids"]
        lengths = np.array([len(row) for row in ids])
        out = torch.zeros(len(texts), self.model.config.hidden_size)
        done = 0
        with tracking("Reading text", int(lengths.sum())) as report:
            # A batch holds texts of one length, so nothing is padded or masked.
            for length in np.unique(lengths[lengths > 0]).tolist():
                alike = torch.from_numpy(np.flatnonzero(lengths == length))
                for rows in alike.split(max(1, _TOKENS_PER_BATCH // length)):
                    batch = torch.tensor([ids[row] for row in rows], device=self.device)
                    states = self.model(input_ids=batch).last_hidden_state
                    out[rows] = states.float().mean(1).cpu()
                    done += batch.numel()
                    report(done)
        return normalize(out)

"""A made-up world with regularities to learn, and settings that learn them in seconds."""

import random
from dataclasses import dataclass

import numpy as np

import kgweave

QUICK = {
    "weave": {
        "dim": 32,
        "epochs": 10,
        "text_epochs": 2,
        "encoder": "lexical",
        "shortlist": 30,
        "text_width": 128,
        "cross_fits": 0,
    },
    "convkb": {"dim": 16, "epochs": 15},
}
USUAL = {"dim": 32, "epochs": 20}
_SHORT = {"dim": 32, "epochs": 8}
_MOVING = _SHORT | {"rate": 0.1, "negatives": 32}
_NEURAL = _SHORT | {"rate": 0.1, "layer_rate": 0.01}
_WORDS = {"buckets": 256, "tokens": 6}
QUICK |= dict.fromkeys(("transe", "transh", "transr", "transd", "transparse"), _MOVING)
QUICK |= dict.fromkeys(("conve", "convr", "interacte"), _NEURAL | {"filters": 4, "kernel": 3})
QUICK |= dict.fromkeys(("vrgcn", "simple", "gake"), _SHORT) | {
    "rotate": _MOVING | USUAL,
    "hake": _MOVING,
    "rgcn": _SHORT | {"epochs": 15},
    "tucker": _NEURAL | {"relation_dim": 8},
    "rgcn-plus": _SHORT | {"plain_epochs": 8},
    "kbgan": {"dim": 32, "epochs": 2, "warm_epochs": 10},
    "dkrl": _MOVING | _WORDS,
    "teke": _MOVING | _WORDS | {"word_dim": 8},
    "desp": _SHORT | _WORDS,
    "e-distmult": USUAL | _WORDS,
    "conv-e-distmult": USUAL | _WORDS | {"word_dim": 8},
}
_TRANSLATING = {"dim": 32, "epochs": 10, "rate": 0.02, "negatives": 16, "shortlist": 30}
_PROJECTING = {"dim": 32, "epochs": 10, "shortlist": 30}
_READING = {"encoder_epochs": 0.03, "encoder_rate": 0.003, "tokens": 8}
QUICK |= dict.fromkeys(("ptranse", "rpje", "tce"), _TRANSLATING) | {
    "optranse": _PROJECTING,
    "tce-text": _TRANSLATING | {"filters": 8},
    "desc-path": _PROJECTING | _READING | {"fusion_epochs": 2},
    "triple-encoder": USUAL | _READING | {"shortlist": 3},
}
# Saved models with sources that the first one lacks.
LATER_WEAVES = [f"weave-with-{name}" for name in ("context", "regression", "walks", "pairs")]
_READ_SENTENCES = ("tce-text", "teke", "e-distmult", "conv-e-distmult")


@dataclass
class World:
    train: list
    valid: list
    test: list
    entities: list

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        for split in ("train", "valid", "test"):
            write_rows(folder / f"{split}.tsv", getattr(self, split))
        write_rows(folder / "entities.tsv", [("id", "name", "description"), *self.entities])
        return folder

    def write_corpus(self, path):
        """A sentence for where each of the training triples' people lives."""
        names = {id_: name for id_, name, _ in self.entities}
        homes = [(names[h], names[t]) for h, r, t in self.train if r == "lives"]
        return write_rows(path, [(f"{one} has a home in {town}.",) for one, town in homes])


def save_tiny_encoder(folder):
    """An untrained BERT that reads letters."""
    import torch
    import transformers

    letters = [prefix + c for c in "abcdefghijklmnopqrstuvwxyz," for prefix in ("", "##")]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    tokenizer = transformers.BertTokenizer(vocab={word: i for i, word in enumerate(vocabulary)})
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 16, "max_position_embeddings": 96}
    torch.manual_seed(0)
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **sizes))
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder, tokenizer, model.eval()


def quickly(name, graph, scratch, encoder, /, **more):
    """Train any model on a World, with whatever else it needs."""
    settings = QUICK.get(name, USUAL) | more
    if "encoder_epochs" in settings:
        settings["encoder"] = str(encoder)
    corpus = graph.write_corpus(scratch / "corpus.txt") if name in _READ_SENTENCES else None
    return kgweave.train(
        kgweave.read(graph.write(scratch / "graph"), corpus=corpus), name, **settings
    )


def write_rows(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def world(people=240, seed=0):
    """People live in towns, are citizens of the town's country, and speak its language."""
    rng = random.Random(seed)

    def word():
        return "".join(rng.choice("bdgklmnprst") + rng.choice("aiou") for _ in range(4)).title()

    names = {f"{kind}{i}": word() for kind, n in (("T", 24), ("C", 6), ("L", 6)) for i in range(n)}
    entities = [(id_, name, "") for id_, name in names.items()]
    triples = [(f"T{i}", "in", f"C{i % 6}") for i in range(24)]
    triples += [(f"C{i}", "language", f"L{i}") for i in range(6)]
    for i in range(people):
        town, person = i % 24, f"P{i}"
        entities.append((person, word(), f"a person from {names[f'T{town}']}"))
        triples += [(person, "lives", f"T{town}"), (person, "citizen", f"C{town % 6}")]
        triples += [(person, "speaks", f"L{town % 6}"), (person, "knows", f"P{(i + 24) % people}")]
    return _split(triples, entities, rng)


def tastes(people=160, films=48):
    """A dense graph: each person likes most films of one of four kinds."""
    rng = random.Random(0)
    pairs = [(i, j) for i in range(people) for j in range(i % 4, films, 4) if rng.random() < 0.9]
    entities = [(f"F{j}", f"Film {j}", "") for j in range(films)]
    return _split([(f"P{i}", "likes", f"F{j}") for i, j in pairs], entities, rng)


def fans(people=80, films=40):
    """A dense graph of random likes, each of which has its inverse."""
    rng = random.Random(0)
    pairs = [(f"P{i}", f"F{j}") for i in range(people) for j in rng.sample(range(films), 8)]
    triples = [(p, "likes", f) for p, f in pairs] + [(f, "has fan", p) for p, f in pairs]
    return _split(triples, [(f"F{j}", f"Film {j}", "") for j in range(films)], rng)


def random_triples(seed, entities=30, count=150):
    rng = np.random.default_rng(seed)
    return np.unique(rng.integers([entities, 3, entities], size=(count, 3)), axis=0)


def _split(triples, entities, rng):
    rng.shuffle(triples)
    cut = len(triples) // 10
    return World(triples[2 * cut :], triples[:cut], triples[cut : 2 * cut], entities)

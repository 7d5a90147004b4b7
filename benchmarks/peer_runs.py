"""The peers' side of `peers.py`, which runs this under their interpreter.

    python peer_runs.py LIBRARY GRAPH.npz SECONDS

Prints a JSON line [work, triples, seconds] for each measurement. Doubt goes in the peers' favour:
they train without data loaders, penalties or constraints, and with PyTorch's fused optimisers;
and they rank with only the filter triples that concern the sample.
"""

import json
import logging
import pkgutil
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid
from workload import (
    ADAGRAD,
    BATCH,
    CONVKB_FILTERS,
    DIM,
    MARGIN,
    MODELS,
    MORE_MODELS,
    NARROWER,
    OWN_NEGATIVES,
    RGCN_EDGE_SHARE,
    SHARED_NEGATIVES,
    SOFTMAX,
    TUCKER_RELATION_DIM,
    Graph,
    Timing,
    time_steps,
    timed,
)

Results = Iterator[tuple[str, Timing]]
# Takes a sample (n, 3), its filter (m, 3) and a batch size; returns the ranking, ready to run.
Ranking = Callable[[Tensor, Tensor, int], Callable[[], object]]

RANKING_BATCHES = (2, 8, 32, 256)
BIGGRAPH_EDGES_A_SECOND = 40_000  # only sizes its epoch

# torchbiggraph reads its version through a module that setuptools no longer ships. This stands at
# the top level because its workers import this file afresh.
sys.modules["pkg_resources"] = ModuleType("pkg_resources")
vars(sys.modules["pkg_resources"])["resource_string"] = pkgutil.get_data


def time_training(
    name: str, model: nn.Module, loss: Callable[[Tensor], Tensor], graph: Graph, seconds: float
) -> tuple[str, Timing]:
    """`loss` takes triples (BATCH, 3)."""
    method = torch.optim.Adagrad if name in ADAGRAD else torch.optim.Adam
    optimiser = method(model.train().parameters(), lr=0.002, fused=True)
    triples = torch.from_numpy(graph.train)
    caching = [part for part in model.modules() if hasattr(part, "enriched_embeddings")]  # R-GCN

    def step(_: int) -> None:
        optimiser.zero_grad()
        loss(triples[torch.randint(len(triples), (BATCH,))]).backward()
        optimiser.step()
        for part in caching:
            part.post_parameter_update()

    return f"train {name}", time_steps(step, seconds)


@torch.no_grad()
def time_ranking(name: str, ranking: Ranking, graph: Graph, seconds: float) -> tuple[str, Timing]:
    """Raise the batch size until speed drops, then rank as many triples as `seconds` allow."""

    def run(count: int, batch: int) -> Timing:
        sample = graph.test[:count]
        concerned = np.zeros(len(graph.known), bool)
        for side in (0, 2):
            known, asked = (t[:, side] * graph.relations + t[:, 1] for t in (graph.known, sample))
            concerned |= np.isin(known, asked)
        work = ranking(torch.from_numpy(sample), torch.from_numpy(graph.known[concerned]), batch)
        return timed(work, len(sample))

    run(2, 2)
    best, best_batch = Timing(0, 1), 0
    for batch in RANKING_BATCHES:
        if best.rate and batch / best.rate > 2 * seconds:
            break
        trial = run(max(batch, 16), batch)
        if trial.rate < 0.8 * best.rate:
            break
        if trial.rate > best.rate:
            best, best_batch = trial, batch
    batches = max(1, round(best.rate * seconds / best_batch))
    return f"rank {name}", run(max(best.triples, batches * best_batch), best_batch)


def rivals(name: str, graph: Graph) -> Tensor:
    shape = (SHARED_NEGATIVES,) if name in SOFTMAX else (BATCH, OWN_NEGATIVES)
    return torch.randint(graph.entities, shape)


def contrast(name: str, positive: Tensor, negative: Tensor) -> Tensor:
    """The softmax or the self-adversarial loss of scores (B, 1) and (B, K)."""
    if name in SOFTMAX:
        first = torch.zeros(len(positive), dtype=torch.long)
        return cross_entropy(torch.cat([positive, negative], dim=1), first)
    against = negative.detach().softmax(1) * logsigmoid(-MARGIN - negative)
    return -logsigmoid(MARGIN + positive).mean() - against.sum(1).mean()


def pykeen(graph: Graph, seconds: float, names: tuple[str, ...] = MODELS) -> Results:
    from pykeen import models
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.triples import CoreTriplesFactory

    def by_side(name: str, model: Any, triples: Tensor) -> Tensor:
        positive = model.score_hrt(triples)
        tails = model.score_t(triples[:, :2], tails=rivals(name, graph))
        score_heads = model.score_h_inverse if model.use_inverse_triples else model.score_h
        heads = score_heads(triples[:, 1:].clone(), heads=rivals(name, graph))  # it may edit them
        return contrast(name, positive, tails) + contrast(name, positive, heads)

    def by_triple(name: str, model: Any, triples: Tensor) -> Tensor:
        wrong = triples[:, None].repeat(1, 2 * OWN_NEGATIVES, 1)
        wrong[:, :OWN_NEGATIVES, 0] = rivals(name, graph)
        wrong[:, OWN_NEGATIVES:, 2] = rivals(name, graph)
        negative = model.score_hrt(wrong.flatten(0, 1)).view(BATCH, -1)
        return contrast(name, model.score_hrt(triples), negative)

    def ranking(model: nn.Module, sample: Tensor, known: Tensor, batch: int) -> Callable:
        options = {"additional_filter_triples": [known], "batch_size": batch, "use_tqdm": False}
        evaluator = RankBasedEvaluator(metrics=["mrr"], add_defaults=False)
        return partial(evaluator.evaluate, model, sample, **options)

    options: dict[str, dict] = {
        "ComplEx": {"embedding_dim": DIM // 2, "regularizer": None},
        "TransE": {"embedding_dim": DIM, "scoring_fct_norm": 1},
        "RotatE": {"embedding_dim": DIM // 2},
        "DistMult": {"regularizer": None},
        "SimplE": {"embedding_dim": DIM // 2},
        "TuckER": {"relation_dim": TUCKER_RELATION_DIM, "dropout_1": 0},
        "RGCN": {
            "decomposition": "block",
            "decomposition_kwargs": {"num_blocks": NARROWER["RGCN"] // 4},
            "edge_dropout": 1 - RGCN_EDGE_SHARE,
        },
        "TransH": {"scoring_fct_norm": 1},
        "TransD": {"interaction_kwargs": {"p": 1, "power_norm": False}},
        "TransR": {"relation_dim": NARROWER["TransR"]},
        "ConvKB": {"num_filters": CONVKB_FILTERS},
    }
    for name in names:
        # Its ComplEx scores tails far faster than heads, and inverse relations ask only for tails.
        inverses = name in SOFTMAX and name != "RGCN"  # which refuses them
        factory = CoreTriplesFactory(graph.train, graph.entities, graph.relations, inverses)
        own = {"embedding_dim": NARROWER.get(name, DIM)} | options.get(name, {})
        model = getattr(models, name)(triples_factory=factory, random_seed=0, **own)
        del model.weight_regularizers[:]
        # Its own training loop scores by triple, which cannot share negatives.
        for loss in (by_side,) if name in SOFTMAX else (by_side, by_triple):
            yield time_training(name, model, partial(loss, name, model), graph, seconds)
        yield time_ranking(name, partial(ranking, model), graph, seconds)


def torchkge(graph: Graph, seconds: float) -> Results:
    """It has no RotatE, and no way to train with shared negatives."""
    from torchkge import KnowledgeGraph, LinkPredictionEvaluator
    from torchkge.models import ComplExModel, TransEModel

    transe = TransEModel(DIM, graph.entities, graph.relations, dissimilarity_type="L1")

    def loss(triples: Tensor) -> Tensor:
        wrong = triples.repeat(2 * OWN_NEGATIVES, 1)
        half = len(wrong) // 2
        wrong[:half, 0], wrong[half:, 2] = torch.randint(graph.entities, (2, half))
        positive, negative = (transe.scoring_function(*t.T[[0, 2, 1]]) for t in (triples, wrong))
        return contrast("TransE", positive[:, None], negative.view(-1, BATCH).T)

    def ranking(model: nn.Module, sample: Tensor, known: Tensor, batch: int) -> Callable:
        heads, tails = answer_lists(known)
        asked = KnowledgeGraph(
            kg=dict(zip(("heads", "relations", "tails"), sample.T, strict=True)),
            ent2ix={number: number for number in range(graph.entities)},
            rel2ix={number: number for number in range(graph.relations)},
            dict_of_heads=heads,
            dict_of_tails=tails,
            dict_of_rels=defaultdict(set),
        )
        return partial(LinkPredictionEvaluator(model, asked).evaluate, batch, verbose=False)

    if "TransE" in MODELS:
        yield time_training("TransE", transe, loss, graph, seconds)
    complex_ = ComplExModel(DIM // 2, graph.entities, graph.relations)
    for name, model in (("ComplEx", complex_), ("TransE", transe)):
        if name in MODELS:
            yield time_ranking(name, partial(ranking, model), graph, seconds)


def answer_lists(known: Tensor) -> tuple[dict, dict]:
    """The heads of each (tail, relation), and the tails of each (head, relation)."""
    heads, tails = defaultdict(set), defaultdict(set)
    for head, relation, tail in known.tolist():
        heads[tail, relation].add(head)
        tails[head, relation].add(tail)
    return heads, tails


def biggraph(graph: Graph, seconds: float) -> Results:
    """ComplEx with a Hogwild worker on each core, by its own clock, which leaves out file I/O."""
    import h5py
    from torchbiggraph.config import ConfigSchema
    from torchbiggraph.train import train

    timings = []

    class Reader(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if found := re.search(r"Processed (\d+) edges in ([\d.]+) s", record.getMessage()):
                timings.append(Timing(int(found[1]), float(found[2])))

    logger = logging.getLogger("torchbiggraph")
    logger.addHandler(Reader())
    logger.setLevel(logging.INFO)
    workers = torch.get_num_threads()
    batches = workers * max(2, int(BIGGRAPH_EDGES_A_SECOND * seconds / BATCH / workers))
    edges = np.random.default_rng(0).choice(graph.train, batches * BATCH)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "entity_count_all_0.txt").write_text(str(graph.entities))
        Path(folder, "dynamic_rel_count.txt").write_text(str(graph.relations))
        with h5py.File(Path(folder, "edges_0_0.h5"), "w") as file:
            file.attrs["format_version"] = 1
            file["lhs"], file["rel"], file["rhs"] = edges.T
        relation = {"name": "any", "lhs": "all", "rhs": "all", "operator": "complex_diagonal"}
        settings = {
            "entity_path": folder,
            "edge_paths": [folder],
            "checkpoint_path": str(Path(folder, "model")),
            "entities": {"all": {"num_partitions": 1}},
            "relations": [relation],
            "dynamic_relations": True,
            "dimension": DIM,
            "global_emb": False,
            "comparator": "dot",
            "loss_fn": "softmax",
            "lr": 0.1,
            "batch_size": BATCH,
            "num_batch_negs": 0,
            "num_uniform_negs": SHARED_NEGATIVES,
            "num_epochs": 2,  # the first is the warm-up
            "eval_fraction": 0.0,
            "hogwild_delay": 0.0,
            "workers": workers,
        }
        train(ConfigSchema.from_dict(settings))
    yield "train ComplEx", timings[-1]


class Plain(nn.Module):
    """The three models in ordinary fp32 PyTorch."""

    def __init__(self, name: str, graph: Graph) -> None:
        super().__init__()
        self.name, self.graph = name, graph
        self.entities = nn.Embedding(graph.entities, DIM)
        self.relations = nn.Embedding(graph.relations, DIM // 2 if name == "RotatE" else DIM)
        nn.init.normal_(self.entities.weight, std=0.03)

    def query(self, anchors: Tensor, relations: Tensor, backwards: bool) -> Tensor:
        start, move = self.entities(anchors), self.relations(relations)
        if self.name == "TransE":
            return start - move if backwards else start + move
        turn = torch.complex(move.cos(), move.sin()) if self.name == "RotatE" else as_complex(move)
        turned = as_complex(start) * (turn.conj() if backwards else turn)
        return torch.view_as_real(turned).flatten(1)

    def score(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """(B, d) with (M, d) or (B, M, d), to (B, M)."""
        if candidates.ndim == 2 and self.name == "ComplEx":
            return queries @ candidates.T
        if candidates.ndim == 2 and self.name == "TransE":
            return -torch.cdist(queries, candidates, p=1)
        if self.name == "ComplEx":
            return (queries[:, None] * candidates).sum(2)
        gaps = queries[:, None] - candidates
        return -(gaps if self.name == "TransE" else as_complex(gaps)).abs().sum(2)

    def loss(self, triples: Tensor) -> Tensor:
        total = torch.zeros(())
        for backwards, (anchors, relations, answers) in enumerate((triples.T, triples.T.flip(0))):
            queries = self.query(anchors, relations, bool(backwards))
            positive = self.score(queries, self.entities(answers[:, None]))
            negative = self.score(queries, self.entities(rivals(self.name, self.graph)))
            total = total + contrast(self.name, positive, negative)
        return total

    def ranking(self, sample: Tensor, known: Tensor, batch: int) -> Callable:
        heads, tails = (
            {query: torch.tensor(list(found)) for query, found in lists.items()}
            for lists in answer_lists(known)
        )

        def ranks(triples: Tensor, true: dict, backwards: bool) -> Tensor:
            queries = self.query(triples[:, 0], triples[:, 1], backwards)
            scores = self.score(queries, self.entities.weight)
            own = scores.gather(1, triples[:, 2:])
            for row, (anchor, relation, _) in zip(scores, triples.tolist(), strict=True):
                row[true[anchor, relation]] = -torch.inf
            return 1 + (scores > own).sum(1)

        return lambda: [
            (ranks(part, tails, False), ranks(part.flip(1), heads, True))
            for part in sample.split(batch)
        ]


def as_complex(vectors: Tensor) -> Tensor:
    return torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))


def plain(graph: Graph, seconds: float) -> Results:
    for name in MODELS:
        model = Plain(name, graph)
        yield time_training(name, model, model.loss, graph, seconds)
        yield time_ranking(name, model.ranking, graph, seconds)


def main() -> None:
    library, path, seconds = sys.argv[1:]
    with np.load(path) as arrays:
        entities, relations, *triples = arrays.values()
    graph = Graph(int(entities), int(relations), *triples)
    runs = {run.__name__: run for run in (pykeen, torchkge, biggraph, plain)}
    runs["pykeen-more"] = partial(pykeen, names=MORE_MODELS)
    for work, timing in runs[library](graph, float(seconds)):
        print(json.dumps([work, *timing]), flush=True)


if __name__ == "__main__":
    main()

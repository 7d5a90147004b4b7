"""Time kgweave beside PyKEEN, TorchKGE, PyTorch-BigGraph and a plain fp32 PyTorch loop.

    python benchmarks/peers.py DATA --peer-python PATH/TO/python [--model MODEL] [--more]

DATA needs a test split. The peer interpreter needs pykeen, torchkge and torchbiggraph; a peer
that does not run is reported and left out. Use a quiet machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import kgweave  # isort: skip (before PyTorch, as on the command line)
import numpy as np
import torch
from workload import (
    ADAGRAD,
    BATCH,
    CONVKB_FILTERS,
    DIM,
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

from kgweave.graph.data import TrainingData
from kgweave.graph.directions import edges_of, queries_of
from kgweave.graph.vocabulary import UNKNOWN
from kgweave.kernels.devices import open_device
from kgweave.kernels.memory import block_rows
from kgweave.kernels.products import prepared, product, training_dtype
from kgweave.models import catalogue
from kgweave.models.batches import embedding_stage
from kgweave.progress import showing
from kgweave.scoring.evaluator import rank_triples
from kgweave.tasks.prepare import split
from kgweave.training.loop import Stage
from kgweave.training.run import Run

Timings = dict[str, Timing]

PEERS = {
    "PyKEEN": "pykeen",
    "TorchKGE": "torchkge",
    "PyTorch-BigGraph": "biggraph",
    "plain PyTorch": "plain",
}
# Without these, glibc maps every large tensor afresh, which slows the peers two or three times.
PEER_ENVIRONMENT = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**32))
COLD_STARTS = 3
LIMIT = "the products alone"


def settings_of(name: str, data: TrainingData) -> dict[str, object]:
    settings = {"dim": NARROWER.get(name, DIM), "batch": BATCH, "filtered": False}
    settings |= {"weighting": "equal", "optimiser": "adagrad" if name in ADAGRAD else "adam"}
    if name in SOFTMAX:
        settings |= {"loss": "softmax", "sampling": "shared", "negatives": SHARED_NEGATIVES}
    else:
        settings |= {"loss": "adversarial", "sampling": "per-triple", "negatives": OWN_NEGATIVES}
    return settings | {
        "TuckER": {"relation_dim": TUCKER_RELATION_DIM},
        "ConvKB": {"filters": CONVKB_FILTERS},
        "RGCN": {"messages": int(RGCN_EDGE_SHARE * 2 * len(data.train))},
    }.get(name, {})


def time_kgweave(
    names: tuple[str, ...], data: TrainingData, test: np.ndarray, seconds: float
) -> Timings:
    def step(stage: Stage, number: int) -> None:
        stage.loss(number).backward()
        stage.optimiser.step(number, 1.0)

    open_device("cpu")
    timings = {}
    for name in names:
        kind = catalogue.find(name.lower()).Embedding
        settings = kind.Settings.parse(settings_of(name, data))
        model = kind(len(data.entities), len(data.relations), settings).attach(data)
        model.initialise()
        stage = embedding_stage("Training", model, data, Run(), lambda _: data.train, 1)
        timings[f"train {name}"] = time_steps(partial(step, stage), seconds)
        rank = partial(rank_triples, model.eval(), data)
        rank(test[:500])
        timings[f"rank {name}"] = timed(partial(rank, test), len(test))
    return timings


def time_products(data: TrainingData, test: np.ndarray, seconds: float) -> Timings:
    """ComplEx's matrix products and nothing else, each in the fastest way that kgweave knows."""
    kind = training_dtype(torch.device("cpu"))
    shapes = (2 * BATCH, DIM), (SHARED_NEGATIVES, DIM), (2 * BATCH, SHARED_NEGATIVES)
    queries, rivals, pulls = (torch.randn(shape).to(kind) for shape in shapes)

    def step(_: int) -> None:
        product(queries, rivals), product(pulls, rivals.T)
        pulls.T @ queries if kind == torch.bfloat16 else product(queries.T, pulls.T)

    entities = prepared(torch.randn(len(data.entities), DIM))
    asked = torch.randn(len(queries_of(edges_of(test))[0]), DIM)  # each distinct question once

    def rank() -> None:
        for block in asked.split(block_rows(len(data.entities))):
            product(block, entities)

    return {"train ComplEx": time_steps(step, seconds), "rank ComplEx": timed(rank, len(test))}


def time_peer(peer: str, python: str, graph: Path, seconds: float) -> list[tuple[str, Timing]]:
    script = Path(__file__).with_name("peer_runs.py")
    command = [python, str(script), peer, str(graph), str(seconds)]
    environment = os.environ | PEER_ENVIRONMENT | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    environment.pop("GOMP_SPINCOUNT")  # set by importing kgweave; peers keep OpenMP's default
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(f"{peer} failed with status {done.returncode}:", done.stderr[-800:], file=sys.stderr)
    lines = (json.loads(line) for line in done.stdout.splitlines() if line.startswith('["'))
    return [(work, Timing(*figures)) for work, *figures in lines]


def print_table(names: tuple[str, ...], ours: Timings, peers: dict[str, Timings]) -> None:
    def cell(work: str, timing: Timing | None) -> str:
        if not timing:
            return "–"
        sample = f"; n={timing.triples:,}" if work.startswith("rank") else ""
        return f"{timing.rate:,.0f} ({ours[work].rate / timing.rate:,.2f}×{sample})"

    print("| triples a second | kgweave |", " | ".join(peers), "|")
    print("|---|" + "---:|" * (1 + len(peers)))
    for work in (f"{verb} {name}" for verb in ("train", "rank") for name in names):
        cells = (cell(work, timings.get(work)) for timings in peers.values())
        print(f"| {work} | {ours[work].rate:,.0f} |", " | ".join(cells), "|")
    products = str(training_dtype(torch.device("cpu"))).removeprefix("torch.")
    print(
        f"\nIn brackets: how many times as fast kgweave is. {torch.get_num_threads()} threads; "
        f"kgweave's products are in {products}; workload.py has the sizes. Ranking is filtered "
        "and in both directions: kgweave ranks all test triples, a peer a random n of them. "
        "PyKEEN's RotatE uses the L2 norm."
    )


def cold_start(*command: str) -> float:
    """The least of a few wall times of a new process; the first run also fills the file cache."""
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    return min(timed(run, 1).seconds for _ in range(COLD_STARTS))


def print_cold_starts(model: str, data: TrainingData, python: str) -> None:
    head, relation, _ = data.train[0]
    query = f"--head={data.entities.ids[head]}", f"--relation={data.relations.ids[relation]}"
    ours = cold_start(sys.executable, "-m", "kgweave", "predict", model, *query)
    theirs = cold_start(python, "-c", "import pykeen.models")
    print(f"\n| new process, best of {COLD_STARTS} | seconds |\n|---|---:|")
    print(f"| `kgweave predict` | {ours:.2f} |\n| `import pykeen.models` | {theirs:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a data set with a test split")
    parser.add_argument("--peer-python", required=True, help="an interpreter that has the peers")
    parser.add_argument("--model", help="a model trained on the data, to time a cold `predict`")
    parser.add_argument("--seconds", type=float, default=2.0, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="turns that everyone gets")
    parser.add_argument("--more", action="store_true", help="time PyKEEN's other models instead")
    parser.add_argument("--only", choices=MODELS, help="time one model")
    options = parser.parse_args()
    names, rivals = (MORE_MODELS, {"PyKEEN": "pykeen-more"}) if options.more else (MODELS, PEERS)
    if options.only:
        names, os.environ["BENCHMARK_MODELS"] = (options.only,), options.only

    dataset = kgweave.read(options.data)
    data = split(dataset).whole
    if dataset.test is None or len(data.train) < 16 * BATCH:  # smaller graphs get smaller batches
        parser.error(f"the data needs a test split and {16 * BATCH:,} training triples or more")
    test = data.encode(dataset.test)
    test = np.random.default_rng(0).permutation(test[(test != UNKNOWN).all(axis=1)])
    sizes = len(data.entities), len(data.relations)

    found: dict[str, list[tuple[str, Timing]]] = {name: [] for name in ("kgweave", LIMIT, *rivals)}
    with tempfile.TemporaryDirectory() as folder, showing(False):
        path = Path(folder, "graph.npz")
        np.savez(path, *Graph(*sizes, data.train, test, np.concatenate([data.facts, test])))
        for name in [*found] * options.rounds:
            print(f"Timing {name}", file=sys.stderr)
            if name in rivals:
                found[name] += time_peer(rivals[name], options.peer_python, path, options.seconds)
            elif name == LIMIT:
                found[name] += time_products(data, test, options.seconds).items()
            else:
                found[name] += time_kgweave(names, data, test, options.seconds).items()
    # Everyone is judged by their best measurement of each piece of work.
    peers = {name: dict(sorted(own, key=lambda one: one[1].rate)) for name, own in found.items()}
    ours = peers.pop("kgweave")
    print_table(names, ours, peers)
    if options.model:
        print_cold_starts(options.model, data, options.peer_python)


if __name__ == "__main__":
    main()

"""Time kgweave to a validation MRR, then give PyKEEN twenty times as long.

    python benchmarks/race.py FB15k-237 --peer-python PATH/TO/python

kgweave trains `complex` for more and more epochs, afresh each time; the first run that reaches the
target gives its time. PyKEEN trains TuckER with the settings that it ships, which have its best
published MRR on this graph. Both are filtered by all splits, and neither's ranking is timed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
from workload import Graph

TARGET, TIMES = 0.33, 20


def race(data: str, peer_python: str = sys.executable):
    import kgweave
    from kgweave.kernels.devices import open_device
    from kgweave.models import catalogue
    from kgweave.scoring.evaluator import rank_triples
    from kgweave.tasks.prepare import split
    from kgweave.training.run import Run

    dataset, kind = kgweave.read(data), catalogue.find("complex")
    own = split(dataset).first
    test = own.encode(dataset.test)
    held = np.concatenate([own.valid, test[(test >= 0).all(axis=1)]])
    for epochs in count(1):
        start = time.perf_counter()
        predictor = kind(own, kind.Settings(epochs=epochs, patience=0), open_device("cpu"))
        predictor.fit(Run())
        seconds = time.perf_counter() - start
        mrr = (1 / rank_triples(predictor, own, held, count=len(own.valid))).mean()
        print(json.dumps({"kgweave epochs": epochs, "seconds": seconds, "mrr": mrr}), flush=True)
        if mrr >= TARGET or epochs == 20:
            break
    print(json.dumps(peer_points(own, held, peer_python, [TIMES * seconds])[0]))


def peer_points(own, held, peer_python, marks, asked=None):
    """PyKEEN's MRR after so many seconds of training, on 2,000 of the validation triples or of
    `asked`. Training and `held` triples are filtered.
    """
    from peers import PEER_ENVIRONMENT

    with tempfile.TemporaryDirectory() as folder:
        sizes, path = (len(own.entities), len(own.relations)), Path(folder, "graph.npz")
        sample = np.random.default_rng(0).permutation(own.valid if asked is None else asked)[:2000]
        np.savez(path, *Graph(*sizes, own.train, sample, np.concatenate([own.train, held])))
        environment = os.environ | PEER_ENVIRONMENT
        environment.pop("GOMP_SPINCOUNT")
        command = [peer_python, "-c", f"import race; race.pykeen({str(path)!r}, {marks})"]
        lines = subprocess.check_output(command, env=environment, cwd=Path(__file__).parent)
    return [json.loads(line) for line in lines.splitlines()]


def pykeen(path: str, marks: list[float]):
    """Runs under the peer's interpreter."""
    import torch
    from pykeen import evaluation, experiments, models, training, triples

    graph = Graph(*np.load(path).values())
    shipped = Path(experiments.__file__).parent / "tucker" / "balazevic2019_tucker_fb15k237.json"
    best = json.loads(shipped.read_text())["pipeline"]
    sizes = int(graph.entities), int(graph.relations)
    factory = triples.CoreTriplesFactory(graph.train, *sizes, create_inverse_triples=True)
    options = best["model_kwargs"] | {"loss": best["loss"], "random_seed": 0}
    model, steps = models.TuckER(triples_factory=factory, **options), count(1)

    def mrr():
        result = evaluation.RankBasedEvaluator().evaluate(
            model,
            torch.from_numpy(graph.test),
            additional_filter_triples=[torch.from_numpy(graph.known)],
            batch_size=32,
            use_tqdm=False,
        )
        model.train()
        return result.get_metric("mrr")

    class Clock(training.TrainingCallback):
        def post_batch(self, epoch, batch, **_):
            done = {"PyKEEN epoch": epoch, "steps": next(steps)}
            if (seconds := time.perf_counter() - self.start) > marks[0]:
                print(json.dumps(done | {"seconds": marks.pop(0), "mrr": mrr()}), flush=True)
                self.start = time.perf_counter() - seconds
            if not marks:
                raise TimeoutError

    optimiser = torch.optim.Adam(model.parameters(), **best["optimizer_kwargs"], fused=True)
    loop = training.LCWATrainingLoop(model=model, triples_factory=factory, optimizer=optimiser)
    clock = Clock()
    clock.start = time.perf_counter()
    with suppress(TimeoutError):
        loop.train(factory, **best["training_kwargs"], callbacks=clock, use_tqdm=False)


if __name__ == "__main__":
    import typer

    typer.run(race)

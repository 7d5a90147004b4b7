"""Work on an embedding that is spread over torchrun's ranks.

The first rank runs the command as one process would. When it comes to train or rank with an
embedding, it sends the others a job, and all do that same work on their shards.
"""

import atexit
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kgweave import team
from kgweave.graph.data import TrainingData
from kgweave.graph.vocabulary import Vocabulary
from kgweave.kernels.devices import open_device
from kgweave.models.baselines.convolutional import ConvE, ConvR, InteractE
from kgweave.models.baselines.factorisation import ComplEx, DistMult, SimplE, TuckER
from kgweave.models.baselines.geometric import HAKE, RotatE, TransE
from kgweave.models.baselines.projecting import TransD, TransH, TranSparse, TransR
from kgweave.models.embedding import Embedding, grown
from kgweave.progress import showing
from kgweave.scoring.evaluator import rank_triples
from kgweave.training.loop import Diverged
from kgweave.training.negatives import Rivals
from kgweave.training.run import Run
from kgweave.training.shards import ShardedTable, ShardedWorkspace
from kgweave.training.table import Table
from kgweave.training.workspace import Tensors

Work = Callable[[Embedding, TrainingData, Run], Any]

# Their losses read no entity but those of the batch and its rivals.
SHARDABLE = (
    *(DistMult, ComplEx, SimplE, TuckER, ConvE, ConvR, InteractE),
    *(TransE, TransH, TransD, TransR, TranSparse, RotatE, HAKE),
)

_MET_BY_ALL = Diverged, FloatingPointError

_is_mid_job = False


def join_ranks() -> None:
    """Under torchrun, return on the first rank only. The others help it to train and evaluate,
    and exit when it does. In a lone process this does nothing.
    """
    if team.current().size > 1 or (own := team.connect()).size == 1:
        return
    if own.leads:
        atexit.register(_dismiss)
        return
    with showing(False):
        while job := own.agreed(None):
            with suppress(*_MET_BY_ALL):  # the leader reports it
                _do(job, Run(), {})
    team.disconnect()
    sys.exit(0)


def is_shared(kind: type[Embedding]) -> bool:
    return team.current().size > 1 and kind in SHARDABLE


def ranked_together(model: Embedding, data: TrainingData, triples: np.ndarray) -> np.ndarray:
    """`rank_triples`, with each rank scoring its own entities."""
    work, weights = partial(_rank, triples), model.state_dict()
    return together(work, model, data, Run(), model.entities.weight.device, weights, trains=False)


def _rank(triples: np.ndarray, model: Embedding, data: TrainingData, run: Run) -> np.ndarray:
    return rank_triples(model, data, triples, team=run.team)


def together(
    work: Work,
    model: Embedding,
    whole: TrainingData,
    run: Run,
    device: torch.device,
    start: Tensors,
    trains: bool = True,
) -> Any:
    """Have every rank do the `work` on its shard of a model like `model`, from the weights `start`
    as far as those go. If the work `trains`, `model` gets the weights that result.
    """
    global _is_mid_job
    entities, relations = (
        Vocabulary(v.kind, pa.table({"id": pa.nulls(len(v))}))
        for v in (whole.entities, whole.relations)
    )
    job = _Job(
        work,
        type(model),
        model.settings.model_dump(),
        TrainingData(entities, relations, whole.train, whole.valid),
        Run(run.seed, run.deadline and run.seconds_left(), plan=run.plan, prefix=run.prefix),
        device.type,
        trains,
    )
    _is_mid_job = True
    try:
        result, weights = _do(replace(team.current().agreed(job), data=whole), run, start)
    except _MET_BY_ALL:
        _is_mid_job = False
        raise
    _is_mid_job = False
    if trains:
        model.load_state_dict(weights, assign=True)
        model.to(device).eval()
    return result


@dataclass(frozen=True)
class _Job:
    """`run.deadline` counts from now, since each machine has a clock of its own."""

    work: Work
    kind: type[Embedding]
    settings: dict[str, Any]
    data: TrainingData
    run: Run
    device: str
    trains: bool


def _do(job: _Job, own: Run, start: Tensors) -> tuple[Any, Tensors]:
    ranks, sent = team.current(), job.run
    sent.seed_torch("shard", ranks.number)
    model = _shard_of(job)
    model.initialise()
    workspace = ShardedWorkspace(own.workspace, ranks, model, len(job.data.entities))
    model.load_state_dict(workspace.replicas(model.state_dict()), strict=False)
    grown(model, workspace.dealt(start)).to(open_device(job.device)).eval()
    own.plan.update(sent.plan)
    deadline = None if sent.deadline is None else time.monotonic() + sent.deadline
    shared = {"seed": sent.seed, "prefix": sent.prefix, "deadline": deadline}
    result = job.work(model, job.data, replace(own, workspace=workspace, team=ranks, **shared))  # type: ignore[arg-type]
    return result, workspace.collected(model.state_dict()) if job.trains else {}


class _Shard(Embedding):
    """Mixed into a model: it fetches the rows that it is about to read."""

    def prepare(self, edges: np.ndarray, rivals: Rivals) -> Rivals:
        if rivals.ids.size >= self.entity_count:  # then the model may ask for ALL
            self._fetch(np.arange(self.entity_count))
        else:
            self._fetch(np.append(edges[:, ::2], rivals.ids))
        return rivals

    def score_on_device(self, queries: np.ndarray) -> Tensor:
        """Scores (B, n) of this rank's entities."""
        self._fetch(queries[:, 0])
        return super().score_on_device(queries)

    def _fetch(self, ids: np.ndarray) -> None:
        distinct = self.tensor(np.unique(ids))
        for table in self.children():
            if isinstance(table, ShardedTable):
                table.fetch(distinct)


def _shard_of(job: _Job) -> Embedding:
    ranks, kind, settings = team.current(), job.kind, job.kind.Settings.parse(job.settings)
    entities, relations = len(job.data.entities), len(job.data.relations)
    model = type(kind.__name__, (_Shard, kind), {})(ranks.share(entities), relations, settings)
    model.entity_count = entities
    with torch.device("meta"):
        larger = kind(entities + 1, relations, settings)
    for name, table in list(model.named_children()):
        if isinstance(table, Table) and len(table.weight) != len(getattr(larger, name).weight):
            setattr(model, name, ShardedTable(table, ranks))
    return model.attach(job.data)


def _dismiss() -> None:
    """In the middle of a job the others expect something else, and learn from the closed socket."""
    if not _is_mid_job:
        with suppress(ConnectionError):
            team.current().agreed(None)
            team.disconnect()

"""An embedding's weights: learned afresh, taught new triples, or restored."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from kgweave import team
from kgweave.graph.data import TrainingData
from kgweave.graph.triples import among
from kgweave.models.batches import embedding_stage
from kgweave.models.embedding import Embedding, grown
from kgweave.models.sharding import is_shared, together
from kgweave.progress import say
from kgweave.training.loop import train_stage
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors

# Taking in new triples: each is mixed with this many old ones, so that those are not forgotten.
_OLD_PER_NEW = 5
_SHARE_OF_TRAINING = 0.15
_CHEAP_TRIPLES = 50_000
_ADAM_SLOWDOWN = 0.3
_LAYER_SLOWDOWN = 0.05


def fitted(
    model: Embedding,
    data: TrainingData,
    run: Run,
    device: torch.device,
    label: str,
    start: Embedding | None = None,
) -> Any:
    if is_shared(type(model)) and not start and not run.watcher:
        together(partial(_learn, label), model, data, run, device, {})
        return model
    if team.current().size > 1:
        say(f"{label}: {type(model).__name__} is not sharded, so the first rank trains it alone.")
    model.initialise()
    if start:
        model.start_from(start)
    _learn(label, model.to(device), data, run)
    return model


def refitted(
    model: Embedding,
    data: TrainingData,
    earlier: Embedding,
    earlier_data: TrainingData,
    run: Run,
    device: torch.device,
) -> Any:
    """Give `model` the weights of `earlier`, whose rows come first, and teach it what is new."""
    work = partial(_take_in, among(data.train, earlier_data.train, len(data.entities)))
    if is_shared(type(model)):
        together(work, model, data, run, device, earlier.state_dict())
    else:
        model.initialise()
        work(grown(model, earlier.state_dict()).to(device).eval(), data, run)
    return model


def restored(model: Embedding, state: Tensors, device: torch.device) -> Any:
    model.load_state_dict(state, assign=True)
    return model.to(device).eval()


def _learn(label: str, model: Embedding, data: TrainingData, run: Run) -> None:
    epochs = model.settings.epochs
    train_stage(embedding_stage(label, model, data, run, lambda _: data.train, epochs), run)


def _take_in(is_old: np.ndarray, model: Embedding, data: TrainingData, run: Run) -> None:
    if is_old.all():
        return
    new, old, epochs = data.train[~is_old], data.train[is_old], model.settings.epochs
    rehearsed = min(len(old), _OLD_PER_NEW * len(new))
    allowed = max(_SHARE_OF_TRAINING * epochs * len(data.train), _CHEAP_TRIPLES)
    passes = min(epochs, max(1, allowed / (len(new) + rehearsed)))

    def mixed(epoch: int) -> np.ndarray:
        return np.concatenate([new, run.rng("rehearsed", epoch).choice(old, rehearsed)])

    stage = embedding_stage("Taking in new facts", model, data, run, mixed, passes)
    stage.optimiser.rate *= model.update_pace
    if stage.optimiser.method == "adam":  # Adagrad slows down by itself on rows that it knows
        stage.optimiser.rate *= _ADAM_SLOWDOWN
    elif stage.optimiser.method == "adagrad":  # but it knows nothing of the layers
        stage.optimiser.layer_factor *= _LAYER_SLOWDOWN
    train_stage(replace(stage, validate=None), run)

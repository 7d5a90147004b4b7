"""A model that many requests share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from kgweave.progress import showing
from kgweave.server.jobs import Jobs
from kgweave.tasks import browse
from kgweave.tasks.decisions import Review
from kgweave.tasks.model import Model, load

T = TypeVar("T")


class Served:
    """The model, its review and its long jobs.

    One thread makes every call to the model: Numba's workqueue threading layer aborts the process
    if two threads enter parallel kernels at once.
    """

    def __init__(self, folder: Path, device: str = "auto") -> None:
        self._worker = ThreadPoolExecutor(1, "model")
        self.review = Review(folder.resolve())
        self.model: Model = self._worker.submit(load, folder, device=device).result()
        self._worker.submit(_quietly, _warm, self.model).result()
        self.jobs = Jobs(self.review, device)

    async def ask(self, task: Callable[..., T], *arguments: Any) -> T:
        """Wait for `task(model, *arguments)`, in turn."""
        call = self._worker.submit(_quietly, task, self.model, *arguments)
        return await asyncio.wrap_future(call)

    def close(self) -> None:
        self.jobs.close()
        self._worker.shutdown(cancel_futures=True)


async def _served(request: Request) -> Served:
    return request.app.state.served


Shared = Annotated[Served, Depends(_served)]


def _quietly(task: Callable[..., T], *arguments: Any) -> T:
    with showing(False):
        return task(*arguments)


def _warm(model: Model) -> None:
    """Load the kernels and build the indexes, so that the first visitor need not wait."""
    head, relation, _ = model.data.train[0]
    entity = model.data.entities.ids[head]
    browse.search(model, entity)
    browse.suggest(model, entity, 1)
    model.explain_answers(model.predict(entity, model.data.relations.ids[relation]))

"""A trained model as Python users hold it: the tasks are its methods."""

import os

from kgweave.tasks import (
    audit,
    chains,
    discover,
    evaluate,
    explain,
    predict,
    saving,
    score,
    update,
    vectors,
)
from kgweave.tasks.fitted import Fitted
from kgweave.tasks.report import write_report


class Model(Fitted):
    """What `kgweave.train` and `kgweave.load` return."""

    predict_many = predict.predict_many
    predict = predict.predict
    follow = chains.follow
    score = score.score
    evaluate = evaluate.evaluate
    write_report = write_report
    explain_answers = explain.explain_answers
    explain = explain.explain
    discover = discover.discover
    audit = audit.audit
    update = update.update
    similar = vectors.similar
    export = vectors.export
    vectors = vectors.vectors
    save = saving.save


def load(folder: str | os.PathLike[str], *, device: str = "auto") -> Model:
    """Open a saved model."""
    return Model(**saving.read_parts(folder, device))

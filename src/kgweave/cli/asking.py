"""Commands that put questions to a trained model."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kgweave import store
from kgweave.cli import options as o
from kgweave.cli.explanations import show_explanation
from kgweave.cli.output import complain, deliver, save_rows, show, show_json, show_rows
from kgweave.cli.reports import show_evaluation
from kgweave.errors import InputError
from kgweave.progress import say

if TYPE_CHECKING:
    from kgweave.tasks.model import Model
    from kgweave.tasks.predict import Reply

_ANSWER_COLUMNS = {"answer": "name", "id": "id", "probability": "probability", "known": "known"}


def evaluate(
    model: o.ModelFolder,
    triples: Annotated[Path | None, Argument(help="By default, the test split.")] = None,
    columns: o.Columns = None,
    encoding: o.Encoding = None,
    device: o.Device = "auto",
    json: o.Json = False,
    relation_triples: Annotated[
        int | None, Option(metavar="N", help="Ask for the relation of a sample of this size.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a report with charts.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace what --report names.")] = False,
) -> None:
    """Give filtered ranking metrics, beside a frequency baseline."""
    if report:
        store.check_writable(report, overwrite)
    loaded = o.open_model(model, device)
    result = loaded.evaluate(
        triples, columns=columns, encoding=encoding, relation_triples=relation_triples
    )
    if report:
        loaded.write_report(report, result, overwrite=overwrite)
        say(f"Wrote {report}.")
    if json:
        show_json(asdict(result))
    else:
        show_evaluation(loaded, result)


def predict(
    model: o.ModelFolder,
    head: Annotated[str | None, Option(help="An id or a name.")] = None,
    relation: Annotated[
        list[str] | None, Option(help="An id or a name; several make a chain.")
    ] = None,
    tail: Annotated[str | None, Option(help="An id or a name.")] = None,
    queries: Annotated[Path | None, Option(help="A table of triples, each with one ?.")] = None,
    top: o.Top = 10,
    include_known: Annotated[
        bool, Option("--include-known", help="List known facts too, first.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Give each answer's reasons.")] = False,
    encoding: o.Encoding = None,
    device: o.Device = "auto",
    json: o.Json = False,
    out: o.OutTable = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Answer for a head, a relation or a tail, given the other two."""
    from kgweave.io import read_queries

    chain = relation or []
    if (head is not None) + (tail is not None) + bool(chain) != (0 if queries else 2):
        raise InputError("Give two of --head, --relation and --tail, or else --queries.")
    if explain and len(chain) > 1:
        raise InputError("--explain takes one relation. Explain a chain's facts one at a time.")
    single = head, chain[0] if chain else None, tail
    questions = read_queries(queries, encoding=encoding) if queries else [single]
    loaded = o.open_model(model, device, out, overwrite)
    from kgweave.tasks.explain import Explanation
    from kgweave.tasks.predict import Answer, replies
    from kgweave.tasks.results import Results

    if len(chain) > 1:
        rows = loaded.follow(chain, head=head, tail=tail, top=top, include_known=include_known)
        if json and not out:
            answers = [vars(row) for row in rows]
            show_json({"head": head, "relation": chain, "tail": tail, "answers": answers})
        else:
            deliver(rows, _ANSWER_COLUMNS, False, out, overwrite)
        return
    saved = Results[Any](Explanation if explain else Answer)
    for reply in replies(loaded, questions, top=top, include_known=include_known):
        if reply.error and not queries:
            raise InputError(reply.error)
        reasons = loaded.explain_answers(reply.answers(loaded)) if explain else []
        if json and not out:
            show_json(_as_json(loaded, reply, reasons))
        elif reply.error:
            complain("Warning", reply.error)
        elif out:
            saved += reasons or reply.answers(loaded)
        else:
            _show_reply(loaded, reply)
            for explanation in reasons:
                show_explanation(explanation)
    if out:
        save_rows(saved, out, overwrite)


def score(
    model: o.ModelFolder,
    triples: Annotated[Path, Argument(help="A table of triples, by id or by name.")],
    columns: o.Columns = None,
    encoding: o.Encoding = None,
    device: o.Device = "auto",
    json: o.Json = False,
    out: o.OutTable = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Say how plausible each given triple is."""
    rows = o.open_model(model, device, out, overwrite).score(
        triples, columns=columns, encoding=encoding
    )
    more = {name: name for name in ("classifier", "known", "error") if name in rows.columns}
    deliver(rows, o.FACT_COLUMNS | more, json, out, overwrite)


def _as_json(model: "Model", reply: "Reply", reasons: list[Any]) -> dict[str, Any]:
    choices, (codes, probabilities, known) = reply.vocabulary(model), reply.ranked
    ids, names = choices.ids, choices.names
    answers = [
        {"id": ids[code], "name": names[code], "probability": probability}
        for code, probability in zip(codes, probabilities, strict=True)
    ]
    for answer in answers[:known]:
        answer["known"] = True
    for answer, explanation in zip(answers, reasons, strict=False):
        answer["explanation"] = asdict(explanation)
    line = dict(zip(("head", "relation", "tail"), reply.question, strict=True))
    return {**line, "answers": answers} | ({"error": reply.error} if reply.error else {})


def _show_reply(model: "Model", reply: "Reply") -> None:
    data = model.data
    slots = zip((data.entities, data.relations, data.entities), reply.numbered, strict=True)
    show(" | ".join("?" if code is None else kind.names[code] for kind, code in slots), "bold")
    answers = reply.answers(model)
    is_named = any(answer.id != answer.name for answer in answers)
    columns = {head: field for head, field in _ANSWER_COLUMNS.items() if is_named or field != "id"}
    show_rows(answers, columns)
    show()


COMMANDS = (evaluate, predict, score)

import json
from dataclasses import asdict

from kgweave.cli.inspection import show_inspection
from kgweave.io import read
from kgweave.tasks.inspect import Twin, inspect


def test_what_would_mislead_is_found(saved):
    train = [f"p{n}\tparent\tc{n}\nc{n}\tchild\tp{n}\n" for n in range(20)]
    saved("train.tsv", "".join(train) + "p0\tparent\tc1\n")
    saved("valid.tsv", "c1\tchild\tp0\nP0\tknows\tp1\n")
    saved("test.tsv", "p0\tparent\tc1\n")
    found = inspect(read(saved("entities.tsv", "id\tname\np0\tAnn\nstray\tBob\n").parent))
    assert (found.triples, found.entities, found.relations) == (43, 42, 3)
    assert found.twins == [Twin("parent", "child", True, 1.0)]
    assert {finding.kind: finding.count for finding in found.findings} == {
        "shared_triples": 1,
        "twin_in_train": 1,
        "unseen_entities": 1,
        "unseen_relations": 1,
        "unmatched_entities": 1,
        "unlisted_entities": 40,
        "lookalike_entities": 1,
    }
    assert json.loads(json.dumps(asdict(found)))["files"][0]["separator"] == "\t"


def test_ids_are_shown_as_text(saved, capsys):
    show_inspection(inspect(read(saved("graph.csv", "[/bold],\x1b[31mr,t\n"))))
    shown = capsys.readouterr().out
    assert r"[/bold] | \x1b[31mr | t" in shown
    assert "separated by commas" in shown

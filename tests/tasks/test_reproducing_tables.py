import json

import pytest
from typer.testing import CliRunner

import kgweave
from kgweave.cli import app
from kgweave.tasks.registry import model_names, predictor_named
from kgweave.tasks.reproduce import Reproduction, tables
from kgweave.training import loop

pytestmark = pytest.mark.filterwarnings("ignore:The paper's graph")
SMALL = {"dim": 16, "epochs": 2, "shortlist": 10}


def test_every_row_names_a_model_its_settings_and_a_donor_that_exist():
    rows = [row for table in tables().values() for row in table.rows]
    for row in rows:
        settings = predictor_named(row.model).Settings.parse(row.tuned | row.settings)
        assert (row.tuned | row.settings).items() <= settings.model_dump().items()
        assert not row.donor or tables()[row.donor[0]].row(row.donor[1]).model
    compared = tables()["models-a"].rows + tables()["models-b"].rows
    assert sorted(row.model for row in compared) == sorted(set(model_names()) - {"weave"})


def test_a_row_without_published_figures_is_set_against_transe(folder, tmp_path):
    runs = Reproduction(kgweave.read(folder), tmp_path, {"dim": 8, "epochs": 1})
    transe, transh = runs.run("models-a", ["TransE", "TransH"])
    assert transe["settings"]["epochs"] == 1
    assert transe["gap"] == transe["measured"]["mrr"] - 0.294
    assert transh["gap"] == transh["measured"]["mrr"] - transe["measured"]["mrr"]


def test_a_row_is_the_model_that_train_gives_and_is_run_once(folder, tmp_path, monkeypatch):
    runs = Reproduction(kgweave.read(folder), tmp_path, SMALL, keep_models=True)
    with pytest.warns(kgweave.InputWarning, match="do not compare"):
        (result,) = runs.run("li-5", ["optranse"])
    assert result["published"] == {"mr": 47, "hits10": 0.859}
    for model in (
        kgweave.train(folder, "optranse", **tables()["li-5"].row("optranse").tuned | SMALL),
        kgweave.load(f"{result['folder']}/model"),
    ):
        assert result["measured"]["mrr"] == model.evaluate().mrr
    monkeypatch.setattr(loop, "_step", None)
    assert list(runs.run("li-5", ["optranse"])) == [result]
    (longer,) = runs.run("li-6", ["optranse"])  # takes its training from the first
    assert longer["before_rescoring"] == result["before_rescoring"]
    assert longer["settings"]["steps"] == 3 and longer["donor_seconds"] == result["seconds"]


def test_desc_path_gives_the_same_figures_from_optranses_stages(folder, tmp_path, tiny_encoder):
    settings = SMALL | {"encoder": str(tiny_encoder[0]), "encoder_epochs": 0, "fusion_epochs": 1}
    (result,) = Reproduction(kgweave.read(folder), tmp_path, settings).run("li-2", ["Li et al."])
    alone = kgweave.train(folder, "desc-path", **tables()["li-2"].row("Li et al.").tuned | settings)
    assert result["measured"]["mr"] == alone.evaluate().mr


def test_the_command_sets_published_and_measured_figures_side_by_side(folder, tmp_path):
    words = [
        "reproduce",
        "li-3",
        str(folder),
        "--out",
        str(tmp_path),
        "--set=dim=8",
        "--row=distmult",
    ]
    result = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)
    shown = CliRunner().invoke(app, words).stdout
    line = next(line.split() for line in shown.splitlines() if line.startswith("DistMult"))
    assert line[3:5] == ["0.241", f"{result['measured']['mrr']:.3f}"]
    assert "zhang-2a" in CliRunner().invoke(app, ["reproduce"]).stdout


@pytest.mark.parametrize(
    ("name", "rows", "settings", "message"),
    [
        ("li-9", [], {}, "li-2"),
        ("li-2", ["HALIBUT"], {}, "Choose from"),
        ("li-2", [], {"x": 1}, "'x'"),
    ],
)
def test_a_mistake_is_named(folder, tmp_path, name, rows, settings, message):
    with pytest.raises(kgweave.InputError, match=message):
        list(Reproduction(kgweave.read(folder), tmp_path, settings).run(name, rows))

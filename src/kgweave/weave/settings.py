"""The default model's settings. Those left unset follow from the graph."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from kgweave.models import catalogue
from kgweave.models.settings import Batch, ComplexDim, Epochs, Penalty, Rate, Settings


class WeaveSettings(Settings):
    effort: Literal["usual", "high"] = Field(
        default="usual", description="usual, or high for more accuracy in several times the time"
    )
    structure: bool = Field(default=True, description="use an embedding of the triples")
    text: bool = Field(default=True, description="use names, descriptions and a corpus")
    context: bool = Field(default=True, description="use the text of an entity's neighbours")
    text_edges: bool = Field(default=True, description="let paths run over links found in the text")
    sentences: bool = Field(default=True, description="use the sentences of a corpus")
    description_sentences: bool = Field(
        default=False, description="take the sentences of the descriptions as a corpus"
    )
    paths: bool = Field(default=True, description="use relation paths")
    pairs: bool = Field(
        default=True, description="in a dense graph, shortlist by the facts that join the same pair"
    )
    walks: bool = Field(default=True, description="in a sparse graph without text, use long walks")
    neighbours: bool = Field(default=True, description="use the answers of similar entities")
    regression: bool = Field(
        default=True, description="in a dense graph, infer an entity's facts from all the others'"
    )
    degrees: bool = Field(default=True, description="use how many facts of each kind an entity has")
    rates: bool = Field(default=True, description="use which entities tend to lack such a fact")
    ranker: bool = Field(default=True, description="learn how to weigh the evidence")
    dim: ComplexDim | None = Field(default=None, description="real numbers in an entity's vector")
    epochs: Epochs | None = Field(
        default=None, description="passes of the embedding over the triples"
    )
    batch: Batch = 1024
    rate: Rate = Field(default=0.1, description="learning rate of the embedding")
    penalty: Penalty | None = Field(
        default=None, description="weight of the embedding's N3 penalty"
    )
    encoder: str | None = Field(default=None, description="Hugging Face name, folder, or lexical")
    tokens: int = Field(
        default=64, ge=4, le=512, description="tokens of each text that are encoded"
    )
    text_epochs: Epochs | None = Field(default=None, description="passes of the text models")
    text_width: int = Field(
        default=512, ge=1, le=8192, description="hidden units of the text models"
    )
    steps: int = Field(default=3, ge=1, le=3, description="the longest path")
    direct_paths: bool = Field(default=True, description="use paths of one step")
    shortlist: int = Field(
        default=100, ge=2, le=2000, description="candidates for the ranker; 200 at high effort"
    )
    cross_fits: int | None = Field(
        default=None, ge=0, le=20, description="times that train lends the ranker questions"
    )
    models: str = Field(
        default="", description='more models to use as sources, such as "rotate dim=128, conve"'
    )

    @model_validator(mode="before")
    @classmethod
    def _follow_effort(cls, given: Any) -> Any:
        return {"shortlist": 200} | dict(given) if given.get("effort") == "high" else given

    @property
    def scale(self) -> int:
        """By how much the sizes that were left unset grow."""
        return 2 if self.effort == "high" else 1

    @field_validator("models")
    @classmethod
    def _names_models(cls, text: str) -> str:
        if text.strip().lower() == "off":  # as for any other source
            return ""
        for name, settings in members_of(text).items():
            catalogue.find(name).Settings.parse(settings)
        return text


def members_of(text: str) -> dict[str, dict[str, str]]:
    """Each model's settings, by name, from the form NAME KEY=VALUE, NAME."""
    members: dict[str, dict[str, str]] = {}
    for name, *pairs in filter(None, (part.split() for part in text.split(","))):
        if name.lower() in (*members, "weave") or not all("=" in pair for pair in pairs):
            raise ValueError('name each model once, not weave, as in "rotate dim=128, conve"')
        members[name.lower()] = dict(pair.split("=", 1) for pair in pairs)
    return members

"""The sources of evidence. To add one, subclass `Source` and list it here."""

from kgweave.weave.sources.base import Source
from kgweave.weave.sources.degrees import Degrees
from kgweave.weave.sources.members import Members
from kgweave.weave.sources.neighbours import Neighbours
from kgweave.weave.sources.pairs import Pairs
from kgweave.weave.sources.paths import PathEvidence
from kgweave.weave.sources.rates import Rates
from kgweave.weave.sources.regression import Regression
from kgweave.weave.sources.sentences import SentenceEvidence
from kgweave.weave.sources.structure import Structure
from kgweave.weave.sources.text import Context, TextEvidence
from kgweave.weave.sources.walks import Walks

SOURCES: list[type[Source]] = [
    Structure,
    TextEvidence,
    Context,
    Neighbours,
    Regression,
    PathEvidence,
    Pairs,
    Walks,
    Degrees,
    Rates,
    SentenceEvidence,
    Members,
]

"""Which values of which settings `tune` tries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kgweave.errors import InputError
from kgweave.models.settings import Settings


@dataclass(frozen=True)
class Span:
    """Numbers from `low` to `high`, on a log scale if they span a factor of ten."""

    low: float
    high: float

    def draw(self, trial: Any, key: str) -> float:
        is_whole = isinstance(self.low, int) and isinstance(self.high, int)
        suggest = trial.suggest_int if is_whole else trial.suggest_float
        return suggest(key, self.low, self.high, log=0 < 10 * self.low <= self.high)

    def __contains__(self, value: Any) -> bool:
        return value is not None and self.low <= value <= self.high


Space = dict[str, Span | list[Any]]


def search_space(
    kind: type[Settings], fixed: Mapping[str, Any], given: Mapping[str, Any] | None
) -> Space:
    """What was given, as "LOW..HIGH", "A,B,C" or a list; or else values near the defaults."""
    start = kind.parse(fixed).model_dump()
    if not given:
        around = {key: _around(key, start) for key in start if key not in fixed}
        if not (space := {key: values for key, values in around.items() if values}):
            raise InputError("Nothing is left to search. Name a setting with --search KEY=A,B.")
        return space
    for key in given.keys() & fixed.keys():
        raise InputError(f"{key} is both set and searched. Drop one of the two.")
    return {key: _parsed(kind, fixed, key, values) for key, values in given.items()}


def draw(trial: Any, space: Space) -> dict[str, Any]:
    """The settings of an Optuna trial."""
    return {
        key: values.draw(trial, key)
        if isinstance(values, Span)
        else trial.suggest_categorical(key, values)
        for key, values in space.items()
    }


def inside(settings: Mapping[str, Any], space: Space) -> dict[str, Any]:
    """Those of the settings that are among the values to search."""
    return {key: settings[key] for key, values in space.items() if settings[key] in values}


def _parsed(kind: type[Settings], fixed: Mapping[str, Any], key: str, values: Any) -> Any:
    def typed(texts: Any) -> list[Any]:
        return [getattr(kind.parse({**fixed, key: text}), key) for text in texts]

    if not len(values):
        raise InputError(f"There is no value of {key} to search.")
    if not isinstance(values, str):
        return typed(values)
    if ".." not in values:
        return typed(text.strip() for text in values.split(","))
    low, high = typed(values.split("..", 1))
    if type(low) not in (int, float) or low >= high:
        raise InputError(f"--search {key}={values} needs two numbers, the lower first.")
    return Span(low, high)


def _around(key: str, start: dict[str, Any]) -> Span | list[Any] | None:
    value, loss = start[key], start.get("loss")
    if key == "penalty":
        return Span(0.001, 0.3)
    if key.endswith("dropout"):
        return Span(0.0, 0.6)
    if not value:
        return None
    if key in ("rate", "layer_rate") or key.endswith("_weight"):
        return Span(value / 5, value * 5)
    if (key == "margin" and loss != "softmax") or (key == "sharpness" and loss == "adversarial"):
        return Span(value / 3, value * 2) if value > 0 else None
    return [value, max(1, value // 2), value * 2] if key in ("batch", "negatives") else None

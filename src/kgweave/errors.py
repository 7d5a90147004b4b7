"""What kgweave raises and warns with."""

import warnings
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """The user's files, settings or question are at fault; the message says how to mend them."""


class InputWarning(UserWarning):
    """Part of the input was skipped or could mislead; the work goes on."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which is not installed. "
            f'In your clone of kgweave, run: pip install ".[{extra}]"'
        ) from error

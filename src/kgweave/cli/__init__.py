"""The command line: argument parsing and presentation.

Commands import the tasks that they call when they run, so that `--help` is instant.
"""

import atexit
import gc
import os
import sys
import warnings

import typer

import kgweave
from kgweave.cli import asking, building, curating, research, serving
from kgweave.cli.output import complain
from kgweave.errors import InputError

app = typer.Typer(
    help="Find the facts that a knowledge graph is missing. Start with: kgweave demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (building, asking, curating, serving, research):
    for command in group.COMMANDS:
        app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 2 when the user's input is at fault, and 1 for anything else."""
    # The libraries create a million lasting objects; searching those for garbage as they load,
    # and again at exit, would be a third of a short command's time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain("Warning", str(message))
        try:
            if "TORCHELASTIC_RUN_ID" in os.environ:  # torchrun started this process
                kgweave.join_ranks()
            app(arguments, prog_name="kgweave")
        except InputError as error:
            complain("Error", str(error))
            sys.exit(2)
        except (OSError, MemoryError, FloatingPointError) as error:
            complain("Error", str(error) or "Out of memory.")
            sys.exit(1)

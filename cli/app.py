"""The ``task2vec`` program. Commands import the library when they run, so help is instant."""

import io
import logging
import sys
from typing import Annotated

import typer

from task2vec.cli import batch, embed, fit, recommend, report, train, zoo
from task2vec.cli.output import print_line, print_notice
from task2vec.cli.process import tune_process
from task2vec.errors import Task2VecError

app = typer.Typer(
    help="Find the pretrained model to start from, and train many tasks on it.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(recommend.recommend)
app.command()(embed.embed)
app.command()(embed.distance)
app.command()(recommend.similar)
app.command()(report.report)
app.command()(report.plot)
app.command()(train.train)
app.command()(train.predict)
app.command()(train.export)
app.command()(train.group)
zoo.app.command()(batch.embed)
zoo.app.command()(batch.evaluate)
zoo.app.command()(fit.fit)
zoo.app.command("train")(train.zoo_train)
app.add_typer(zoo.app, name="zoo")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print_line(f"task2vec {version('task2vec')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_notice(record.getMessage())


def main(arguments: list[str] | None = None) -> None:
    """Run a command. The library's notices, and any error in one line, go to standard error."""
    if arguments is None:
        tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a name's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("task2vec")
    notices = _Notices()
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="task2vec")
    except (Task2VecError, OSError) as error:
        print_notice(f"Error: {error}")
        raise SystemExit(1) from error
    finally:
        log.removeHandler(notices)

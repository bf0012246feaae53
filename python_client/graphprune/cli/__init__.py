"""The command line. Each command is a function in the file of its name, and this file lists them."""

from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from graphprune.cli import (
    attach,
    audit,
    deleted,
    demo,
    install,
    pause,
    rescan,
    restore,
    resume,
    retain,
    run,
    sql,
    status,
    survey,
    uninstall,
    why,
    worker,
)

# In the order of --help: as a new user needs them.
_COMMANDS = (
    demo.demo,
    survey.survey,
    attach.attach,
    run.run,
    worker.worker,
    status.status,
    why.why,
    audit.audit,
    deleted.deleted,
    restore.restore,
    rescan.rescan,
    pause.pause,
    resume.resume,
    install.install,
    sql.sql,
    uninstall.uninstall,
)

app = typer.Typer(
    help="Deletes rows of PostgreSQL tables once nothing uses them, and can put them back.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Command(TyperCommand):
    """Refuses the kinds of wrong usage that all commands share."""

    # The parser's own refusal would repeat a stray argument, which is usually a DSN with its password.
    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser would keep only the last value of an option that is repeated. A plain switch has no value."""
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option in occurrences:
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if occurrences.count(option) > 1 and not option.multiple and not is_switch:
                ctx.fail(f"{option.opts[0]} takes one value; give it once")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        if ctx.args:
            ctx.fail("unexpected argument; name each option, as in --dsn URL or --key 42")
        if ctx.params.get("graphs") and ctx.params.get("every"):
            ctx.fail("name graphs (--graph, --schema) or give --all, not both")
        return super().invoke(ctx)


def _show_version(wanted: bool) -> None:
    if wanted:
        print("graphprune", version("graphprune"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for _command in _COMMANDS:
    app.command(cls=_Command)(_command)
app.command(cls=_Command, hidden=True)(retain.retain)  # It is only for agent memory.

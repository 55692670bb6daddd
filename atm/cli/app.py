"""The typer app: help, usage errors, completion, and every call that the shortcut leaves to it."""

from __future__ import annotations

import inspect
import pkgutil
import re
import sys
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_type_hints

import typer

from atm import __version__
from atm.cli import commands, mistakes, options, output
from atm.cli import help as help_text
from atm.cli.shortcut import Call, Command, flag, load, split
from atm.model.errors import BadUsage
from atm.model.text import shortened

Invoke = Callable[[Call], int | None]

_STYLE: dict[str, Any] = {
    "context_settings": {"help_option_names": ["-h", "--help"]},
    "rich_markup_mode": None,
}


def run(arguments: list[str], invoke: Invoke | None = None) -> int:
    calls: list[Call] = []  # made once typer is done, since it would swallow an interrupt
    try:
        status = build(invoke or calls.append)(arguments, prog_name="atm", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path.removeprefix("atm").strip() if context else _command_in(arguments)
        # typer's own guesses are left out, since the advice has the whole corrected line.
        cause = re.split(r" \(?(?:Did you mean|Possible options)", error.format_message())[0]
        raise BadUsage(shortened(cause, 200), mistakes.advice(arguments, command)) from None
    for call in calls:
        status = call.function(*call.positional, **call.named)
    return int(status or 0)


def _command_in(arguments: list[str]) -> str:
    line = split(arguments)
    return " ".join(line.name) if line else ""


def names(*group: str) -> list[str]:
    """The commands in a group, or at the top, in the order that help lists them."""
    package = sys.modules[".".join([commands.__name__, *group])]
    found = [module.name.replace("_", "-") for module in pkgutil.iter_modules(getattr(package, "__path__", []))]
    places = {name: at for at, name in enumerate(help_text.ORDER)}
    return sorted(found, key=lambda name: places.get(" ".join([*group, name]), len(places)))


def build(invoke: Invoke) -> typer.Typer:
    app = typer.Typer(help=commands.__doc__, pretty_exceptions_enable=False, cls=_Ordered, **_STYLE)
    app.callback(invoke_without_command=True)(_top)
    for name in names():
        function = load([name])
        if not (inner := names(name)):
            assert function
            app.command(name, cls=_Command, epilog=_example(name))(_for_typer(function, invoke))
            continue
        about = (function or sys.modules[f"{commands.__name__}.{name}"]).__doc__
        group = typer.Typer(help=about, epilog=_example(name, *(f"{name} {each}" for each in inner)), **_STYLE)
        if function:
            group.callback(invoke_without_command=True)(_for_typer(function, invoke))
        for each in inner:
            subcommand = load([name, each])
            assert subcommand
            group.command(each, cls=_Command, epilog=_example(f"{name} {each}"))(_for_typer(subcommand, invoke))
        app.add_typer(group, name=name)
    return app


def _example(*command_names: str) -> str:
    lines = [f"  {typed}" for name in command_names if (typed := help_text.example(name))]
    if command_names == ("tasks add",):
        lines.append(help_text.PLAN)
    return "\n".join(["\b", "For example:", *lines]) if lines else ""  # \b keeps the lines from being filled


class _Command(typer.core.TyperCommand):
    """Writes arguments as the manual does. typer would add braces and Python's names for their types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = [(each, row) for each in self.get_params(ctx) if (row := each.get_help_record(ctx))]
        arguments = [(row[0].split()[0], row[1]) for each, row in rows if each.param_type_name == "argument"]
        options = [row for each, row in rows if each.param_type_name == "option"]
        for title, listed in (("Arguments", arguments), ("Options", options)):
            if listed:
                with formatter.section(title):
                    formatter.write_dl(listed)


class _Ordered(typer.core.TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return names()

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """The commands come before the options, which few people need."""
        summaries = {name: self.commands[name].get_short_help_str(100) for name in names()}
        formatter.write(help_text.listing(summaries))
        with formatter.section("Options"):
            formatter.write_dl([row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))])


def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", "-V", help="Print the version.")] = False,
    stderr_logs: Annotated[bool, typer.Option("--stderr-logs", help="Echo audit events to stderr.")] = False,
) -> None:
    if version:
        output.show(f"atm {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        output.to_stderr(context.get_help())
        raise BadUsage("no command was given", "To begin: atm init TEAM MEMBER...")


def annotations_of(function: Command) -> dict[str, Any]:
    return get_type_hints(function, function.__globals__ | vars(options), include_extras=True)


def _for_typer(function: Command, invoke: Invoke) -> Callable[..., int | None]:
    """`function` with the signature that typer wants, built from the help text in its annotations."""
    hints = annotations_of(function)
    declared = list(inspect.signature(function).parameters.values())

    def adapter(context: typer.Context, **values: Any) -> int | None:
        positional: list[str] = []
        named: dict[str, Any] = {}
        for parameter in declared:
            value = values[parameter.name]
            if parameter.kind is not parameter.KEYWORD_ONLY:
                positional += value if isinstance(value, list) else [] if value is None else [value]
            elif value is True or (value and parameter.default == ()):
                named[parameter.name] = value is True or tuple(value)
            elif value:
                if len(value) > 1:
                    raise typer.BadParameter(f"{flag(parameter.name)} was given more than once", context)
                named[parameter.name] = value[0]
        if getattr(context, "invoked_subcommand", None) is None:
            return invoke(Call(function, positional, named))
        if named:
            raise typer.BadParameter(f"put {flag(next(iter(named)))} after the subcommand", context)
        return None

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("context", keyword, annotation=typer.Context)]
    parameters += [_parameter(each, *get_args(hints[each.name])[1:]) for each in declared]
    adapter.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    adapter.__annotations__ = {each.name: each.annotation for each in parameters}
    adapter.__doc__ = function.__doc__
    return adapter


def _parameter(declared: inspect.Parameter, help: str, metavar: str | None = None) -> inspect.Parameter:
    annotation: Any
    default: Any = None
    argument = typer.Argument(help=help, metavar=metavar or declared.name.upper())
    if declared.kind is declared.VAR_POSITIONAL:
        annotation = Annotated[list[str] | None, argument]
    elif declared.kind is not declared.KEYWORD_ONLY:
        annotation, default = Annotated[str, argument], declared.default
    else:
        option = typer.Option(flag(declared.name), help=help, metavar=metavar, hidden=not help, show_default=False)
        # Every valued option is a list here, so that a repeat is seen instead of silently winning.
        annotation = Annotated[bool, option] if declared.default is False else Annotated[list[str] | None, option]
        default = False if declared.default is False else None
    return inspect.Parameter(declared.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

"""The `xpir` command.

A command is a line in COMMANDS and a module of the same name, imported only when it is called. The module has
EXAMPLES (text for --help), `add_arguments(parser)` and `run(args)`, which returns the exit status.
"""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import xpir
from xpir.cli.plugins import add_plugins, load_plugin
from xpir.cli.terminal import notice, report
from xpir.errors import PipelineError, XpirError

COMMANDS = {
    "check": "verify a model's structure, types, shapes and weights",
    "info": "list a model's inputs, outputs, ops and parameters",
    "opt": "run passes on a model, and convert it between formats",
    "run": "run a model on arrays",
    "diff": "name the first op at which two models, or two engines, differ",
    "shard": "spread a model over a mesh of ranks",
    "export": "optimise a model, and write it as ONNX or upstream MLIR",
    "view": "draw a model, as SVG or as one HTML page",
    "ops": "list what each op supports",
    "irdl": "write the dialects as IRDL, for mlir-opt --irdl-file",
}

EXAMPLES = """
xpir info inference.json
xpir opt inference.json -p cse,dce -o small.json
xpir opt --help
"""

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as shells report SIGINT and SIGPIPE


def _parser(name: str, description: str, examples: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=name,
        description=description,
        epilog="examples:\n" + "\n".join(f"  {line}" for line in examples.strip().splitlines()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def _explain_usage(arguments: Sequence[str]) -> int:
    """Answer a call that names no command: --help, --version or a mistake."""
    parser = _parser("xpir", "Open, check, transform and run Paddle models, without Paddle.", EXAMPLES)
    parser.add_argument("--version", action="version", version=f"xpir {xpir.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(arguments)
    parser.print_help(sys.stderr)
    return 2


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        return _explain_usage(arguments)
    name, summary = arguments[0], COMMANDS[arguments[0]]
    command = import_module(f"xpir.cli.{name}")
    parser = _parser(f"xpir {name}", f"{summary[0].upper()}{summary[1:]}.", command.EXAMPLES)
    command.add_arguments(parser)
    add_plugins(parser)
    args = parser.parse_args(arguments[1:])
    try:
        for path in dict.fromkeys(args.plugin):
            load_plugin(path)
        return command.run(args)
    except (argparse.ArgumentTypeError, PipelineError) as error:
        parser.error(str(error))
    except XpirError as error:
        error.file = error.file or getattr(args, "model", None)
        raise


def execute(arguments: Sequence[str]) -> int:
    """Run one command line in this process, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: notice(str(message))
            try:
                return _dispatch(arguments)
            finally:
                sys.stdout.flush()
    except SystemExit as request:
        return int(request.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except XpirError as error:
        report(str(error))
    except OSError as error:
        report(str(XpirError(error.strerror or str(error), file=error.filename and str(error.filename))))
    except MemoryError:
        report("out of memory")
    return 1


def main() -> NoReturn:
    """The entry point of the process."""
    # IR is millions of long-lived objects: frequent searches for cycles would cost more than the work.
    gc.set_threshold(2_000_000, 50, 100)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # pyright: ignore[reportAttributeAccessIssue]
    status = execute(sys.argv[1:])
    if status == _PIPE_CLOSED:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
    gc.freeze()  # spares the exit a last search through every op
    sys.exit(status)

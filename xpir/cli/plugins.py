"""--plugin, the only way in which a command runs the user's code."""

from argparse import ArgumentParser

from xpir.errors import XpirError


def add_plugins(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE.py",
        help="run this Python file first, to register custom ops; repeat it for more",
    )


def load_plugin(path: str) -> None:
    import runpy
    import traceback

    try:
        runpy.run_path(path, run_name="xpir_plugin")
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        if isinstance(error, OSError) and not lines:
            raise XpirError(error.strerror or str(error), file=path) from None
        line = lines[-1] if lines else getattr(error, "lineno", None)
        cause = str(error) if isinstance(error, XpirError) else traceback.format_exception_only(error)[-1]
        raise XpirError(cause.strip(), place=f"line {line}" if line else None, file=path) from None

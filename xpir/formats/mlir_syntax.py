"""Programs in MLIR's syntax, through xDSL's parser and printer."""

from io import StringIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from xpir.dialects.create import make_context
from xpir.errors import FormatError, LimitError, XpirError
from xpir.limits import MAX_NESTING


def _place(span: Span) -> str:
    location = span.get_location()
    return f"line {location.line}, column {location.col}"


def read_mlir(text: str) -> ModuleOp:
    """The program in `text`, in custom or generic form. It is not verified."""
    parser = None
    try:
        parser = Parser(make_context(), text)
        return parser.parse_module()
    except ParseError as error:
        raise FormatError(error.msg, place=_place(error.span)) from None
    except RecursionError:
        raise LimitError(f"the file nests more than {MAX_NESTING} deep") from None
    except Exception as error:
        # xDSL lets through whatever an attribute's constructor raises, from ValueError to AssertionError.
        place = parser and _place(parser._current_token.span)
        cause = error.cause if isinstance(error, XpirError) else " ".join(str(error).split())
        raise FormatError(cause or "this is not valid MLIR", place=place) from None


def write_mlir(module: ModuleOp, *, generic: bool = False) -> str:
    stream = StringIO()
    Printer(stream, print_generic_format=generic, print_debuginfo=generic).print_op(module)
    return stream.getvalue() + "\n"

"""`xpir run` on a folder that `xpir shard` wrote."""

import sys
import traceback
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from xpir.cli.feeds import read_feeds
from xpir.cli.run import print_outputs
from xpir.cli.terminal import print_table, report
from xpir.errors import XpirError
from xpir.formats.arrays import write_arrays
from xpir.runtime.engines import NUMPY
from xpir.runtime.ranks import Arrays, Ranks
from xpir.runtime.transports import MpiTransport, is_launched


def run_ranks(args: Namespace, output: Path | None) -> int:
    if args.engine != NUMPY or args.profile or args.dump:
        raise ArgumentTypeError(f"ranks run on the {NUMPY} engine, without --profile or --dump")
    if not is_launched():
        ranks, feeds = _prepare(args, None)
        return _finish(ranks, ranks(feeds), output)
    mpi = MpiTransport()
    try:
        try:
            prepared, failure = _prepare(args, mpi), None
        except (XpirError, ArgumentTypeError) as error:
            prepared, failure = None, _message(error, args)
        # Most mistakes are the same on every rank, and are told once.
        if (failure := next(filter(None, mpi.everyones(failure)), None)) is not None or prepared is None:
            if mpi.rank == 0:
                report(str(failure))
            return 1
        ranks, feeds = prepared
        outputs = ranks(feeds)
    except BaseException as error:
        if isinstance(error, XpirError | OSError | MemoryError):
            report(_message(error, args))
        elif isinstance(error, Exception):
            traceback.print_exc()
        sys.stderr.flush()
        mpi.abort()  # the other ranks would wait for this one for ever
        return 1
    return _finish(ranks, outputs, output) if mpi.rank == 0 else 0


def _message(error: BaseException, args: Namespace) -> str:
    if isinstance(error, XpirError):
        error.file = error.file or args.model
    return str(error) or "out of memory"


def _prepare(args: Namespace, mpi: MpiTransport | None) -> tuple[Ranks, Arrays]:
    ranks = Ranks.load(args.model, mpi)
    return ranks, ranks.checked(read_feeds(args.input, ranks.input_names))


def _finish(ranks: Ranks, outputs: Arrays, output: Path | None) -> int:
    if output is not None:
        write_arrays(output, outputs)
    print_outputs(outputs)
    print()
    print_table([(f"rank {rank}", sent) for rank, sent in enumerate(ranks.bytes_sent)], ("", "bytes sent"))
    return 0

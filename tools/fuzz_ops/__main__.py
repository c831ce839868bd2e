"""Try seed after seed, and print each finding."""

import argparse
import sys
import time
import traceback
from collections import Counter
from itertools import count

from tools import fuzz_ops
from tools.fuzz_ops.draw import SAMPLES
from tools.fuzz_ops.trial import FURTHER, Finding, Trial


def main() -> int:
    parser = argparse.ArgumentParser(description=fuzz_ops.__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seconds", type=float, default=60, help="0 tries one seed, and shows tracebacks")
    parser.add_argument("--ops", nargs="+", default=list(SAMPLES), help="draw these, besides the commonest")
    parser.add_argument("--also", nargs="+", default=[], choices=FURTHER, help="make these slower checks too")
    args = parser.parse_args()
    end, counts, findings = time.monotonic() + args.seconds, Counter(), 0
    for seed in count(args.seed):
        try:
            Trial(seed, args.ops, counts, args.also).run()
        except Finding as finding:
            findings += 1
            print(f"seed {seed}: {finding}", flush=True)
            if not args.seconds and finding.__cause__:
                traceback.print_exception(finding.__cause__)
        if time.monotonic() >= end:
            print(f"seeds {args.seed} to {seed}, {len(args.ops)} ops: {findings} findings")
            break
    for what, number in sorted(counts.items()):
        print(f"{number:8} {what}")
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main())

"""Run the benchmarks, each beside its peers, and write their tables into docs/performance.md."""

import argparse
import os
import platform
import re
from importlib import import_module
from pathlib import Path

from benchmarks.harness import ROOT, Cost, Row

PAGE = ROOT / "docs/performance.md"


def benchmark_names() -> list[str]:
    """A benchmark is a file here with a function `measure() -> list[Row]`."""
    files = Path(__file__).parent.glob("*.py")
    return sorted(file.stem for file in files if re.search(r"^def measure\(", file.read_text(), re.MULTILINE))


def _cost(cost: Cost | None) -> str:
    if cost is None:
        return ""
    time = f"{cost.seconds:.2f} s" if cost.seconds >= 0.1 else f"{cost.seconds * 1000:.3g} ms"
    return time if cost.peak_bytes is None else f"{time}, {cost.peak_bytes / 1e6:,.0f} MB"


def _machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    cpu = model[1] if model else platform.machine()
    return f"{cpu}, {os.cpu_count()} cores, Python {platform.python_version()}"


def table(name: str, rows: list[Row]) -> str:
    lines = ["| Job | Model | xpir | Peer | Peer's cost | Speed-up |", "|---|---|--:|---|--:|--:|"]
    for row in rows:
        ratio = f"{row.theirs.seconds / row.ours.seconds:.2f}x" if row.theirs else ""
        lines.append(
            f"| {row.job} | {row.model} | {_cost(row.ours)} | {row.peer} | {_cost(row.theirs)} | {ratio} |"
        )
    return "\n".join([*lines, "", f"Measured by `python -m benchmarks {name}` on {_machine()}."])


def with_table(page: str, name: str, title: str, text: str) -> str:
    """The page with `text` between this benchmark's markers, which get a new section if they are missing."""
    start, end = f"<!-- {name}: start -->", f"<!-- {name}: end -->"
    if start not in page:
        page = f"{page.rstrip()}\n\n## {title}\n\n{start}\n{end}\n"
    return f"{page[: page.index(start)]}{start}\n{text}\n{page[page.index(end) :]}"


def main() -> None:
    known = benchmark_names()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)}; by default, all")
    parser.add_argument("--print-only", action="store_true", help="leave docs/performance.md as it is")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    for name in args.names or known:
        benchmark = import_module(f"benchmarks.{name}")
        title = (benchmark.__doc__ or name).splitlines()[0].rstrip(".")
        text = table(name, benchmark.measure())
        print(f"## {title}\n\n{text}\n", flush=True)
        if not args.print_only:
            page = PAGE.read_text(encoding="utf-8") if PAGE.exists() else "# Performance\n"
            PAGE.write_text(with_table(page, name, title, text), encoding="utf-8")


if __name__ == "__main__":
    main()

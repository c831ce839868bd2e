"""`python -m xpir` is the `xpir` command."""

from xpir.cli import main

main()

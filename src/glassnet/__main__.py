"""`python -m glassnet` is the same as the `glassnet` command."""

from glassnet.cli import main

main()

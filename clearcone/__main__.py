"""`python -m clearcone`, which is also what torchrun starts."""

from clearcone.cli.main import main

main()

"""Measurements of speed, memory and accuracy. Run them from the checkout, as in `python -m benchmarks`."""

import clearcone  # noqa: F401  It must come before torch, to set how threads wait.

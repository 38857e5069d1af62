"""Threads take turns at what a process has only one of."""

import threading

# tinygrad's settings and caches, our patches of it, Hydra's state, the workers and the package's logger.
FITTING = threading.RLock()
# matplotlib's rcParams. It is apart, so that a plot need not wait for a fit. Never take FITTING within it.
DRAWING = threading.RLock()

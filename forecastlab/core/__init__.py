"""From a panel to runs, a winner and its tables, as values. Nothing here knows Hydra, draws, or names a file."""

"""Models that are fitted to each series alone: the baselines and the statistical methods."""

"""What the entries share: the command line, config composition and the launch of jobs."""

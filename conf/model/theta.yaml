# The Theta method for each series, with task.season as its season.
_target_: theta
name: theta

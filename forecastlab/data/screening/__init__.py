"""What is doubtful in the data: wild values, series that have stopped, and leaks of the target."""

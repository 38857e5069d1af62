"""What is said of the data: how it was read, and what looks wrong in it."""

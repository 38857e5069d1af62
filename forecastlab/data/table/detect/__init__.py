"""Step 1: find the table in a file, and what each of its columns is for."""

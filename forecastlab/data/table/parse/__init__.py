"""Step 2: turn cells into dates, numbers and ids."""

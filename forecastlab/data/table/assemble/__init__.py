"""Step 3: place the parsed rows in time, as a Panel."""

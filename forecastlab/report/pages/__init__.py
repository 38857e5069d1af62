"""The HTML pages, and the data behind their view of any series or total."""

"""report.html, and the data behind its view of every series."""

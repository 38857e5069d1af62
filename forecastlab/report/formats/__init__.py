"""Sentences and tables as HTML, CSV, Markdown, LaTeX and Excel."""

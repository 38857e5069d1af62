"""Tables, figures and the HTML page, computed from a study folder alone."""

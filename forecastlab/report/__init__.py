"""Tables, figures and the HTML page. It draws what `selection` decided, and decides nothing."""

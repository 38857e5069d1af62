"""Networks that come with their weights, and are not trained here."""

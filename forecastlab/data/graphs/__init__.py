"""The graph over a panel's series."""

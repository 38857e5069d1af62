"""Layer norm, RMS norm and batch norm."""

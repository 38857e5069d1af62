"""The Python interface: run, compare and load, and what they return."""

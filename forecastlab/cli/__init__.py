"""The commands: arguments to settings through Hydra, help, and the terminal's lines."""

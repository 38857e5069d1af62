"""What a command does, each from top to bottom: one run, a study, forecasting again, the export, the audit."""

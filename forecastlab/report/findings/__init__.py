"""What a study found on one task, in sentences and in tables for programs."""

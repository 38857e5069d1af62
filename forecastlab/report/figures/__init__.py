"""The report's charts. Each is small enough to read on a phone, and is drawn only where a study has the data for it."""

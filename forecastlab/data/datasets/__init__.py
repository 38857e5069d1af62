"""The named data sets: generated ones, and public files that are downloaded once."""

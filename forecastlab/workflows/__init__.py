"""What the commands do with folders: publish a study, aggregate, predict, export and score; and the audit."""

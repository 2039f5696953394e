"""What arrives: extracts, documents, imports and public lists, read into received tables."""

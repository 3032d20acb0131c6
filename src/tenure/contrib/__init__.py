"""Things that are built on Tenure's public API."""

"""`fcg check`: a run's own checks of configuration and landing, on a draft that exists only in memory."""

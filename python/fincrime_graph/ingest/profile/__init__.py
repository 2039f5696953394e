"""`fcg profile`: what an unfamiliar extract holds, and the seed rows that load it."""

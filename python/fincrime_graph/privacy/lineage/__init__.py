"""Where values came from, with whom records were shared, and what people consented to."""

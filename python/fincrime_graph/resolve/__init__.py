"""Which records are one party: matches, groups, and the entities that they become."""

"""Planning tests, taking in their labels, and their results."""

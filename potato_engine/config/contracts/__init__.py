"""The keys of each kind of contract."""

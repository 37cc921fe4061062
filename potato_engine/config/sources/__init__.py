"""The keys of each kind of source, and of embeddings."""

"""Each source's accuracy, precision, recall, F1 and κ over the pool, or its error on ratings."""

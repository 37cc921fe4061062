"""`selective_risk` with `scope: dataset`: every row gets a label, and at most so many are wrong."""

"""The rungs of a `selective_risk` test. Nothing here is trusted: `guarantee/ladder.py` checks the result."""

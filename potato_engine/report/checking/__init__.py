"""Reading someone else's certificate, and working it out again."""

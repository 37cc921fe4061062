"""Keep the machine's surest answers, and bound how many of them are wrong."""

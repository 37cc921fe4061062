"""Reaching a server, and what its failures mean."""

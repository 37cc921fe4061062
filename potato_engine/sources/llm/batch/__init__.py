"""Files of requests, and a provider's Batch API."""

"""From a model's reply to its answer and confidence."""

"""`distributional`: the model's probabilities are close to the way that people split."""

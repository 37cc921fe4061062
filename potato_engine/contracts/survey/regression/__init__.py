"""The coefficients of a regression on what people would say."""

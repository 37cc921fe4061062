"""The contracts that estimate figures from one fixed sample."""

"""`alt_test`: the model agrees with people about as well as most annotators do."""

"""The mathematics beneath the public functions, which the contracts use too."""

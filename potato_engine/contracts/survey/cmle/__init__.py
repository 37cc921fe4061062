"""`cmle`: a failure rate from a judge on every item and people on a few, with bounds on how the judge errs."""

"""What a clinical table says of each patient: follow-up, events and covariates."""

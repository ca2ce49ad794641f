"""The cohort's page, with its figures and tables."""

"""From scored slides and a clinical table to cutoffs, survival analyses and a report."""

"""What each model should say of a labelled field. Nothing here needs torch."""

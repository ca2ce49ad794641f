"""From a recipe's files to checked, labelled fields. Nothing here needs torch."""

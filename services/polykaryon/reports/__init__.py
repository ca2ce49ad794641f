"""What people read: the picture of a slide, and the table of scores."""

"""Open a slide, and read any region of it at any resolution."""

from polykaryon.slides.opening import open_slide
from polykaryon.slides.slide import Slide

__all__ = ["Slide", "open_slide"]

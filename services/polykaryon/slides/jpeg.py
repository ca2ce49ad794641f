"""Decode JPEG data so that damage is an error. Left alone, libjpeg paints it grey and carries on."""

import re

import simplejpeg

from polykaryon.arrays import Pixels

START, _END = b"\xff\xd8", b"\xff\xd9"
_MAX_REDUCTION = 8
_SCAN, _JFIF, _ADOBE = 0xDA, 0xE0, 0xEE


class DamagedJpegError(ValueError):
    """The coded pixels are garbled, or stop short."""


def decode(jpeg: bytes, height: int, width: int) -> Pixels | None:
    """Decode at the smallest scale that is at least this size. Raises DamagedJpegError.

    Returns None for data that is odd but may be sound, on which another decoder has the last word.
    """
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(jpeg, min_height=height, min_width=width, strict=True)
    except (ValueError, KeyError) as error:
        if _is_damage(str(error), jpeg):
            raise DamagedJpegError(error) from error
        return None
    return pixels


def _is_damage(complaint: str, jpeg: bytes) -> bool:
    # Garbled codes often decode, and show only as bytes left over. OpenSlide does not look for those.
    if re.search("extraneous bytes before marker 0xd[0-79]", complaint):
        return bytes(4) + _END not in jpeg  # Some encoders pad with zeros.
    return bool(
        re.search(r"Premature end|Corrupt JPEG data: \D|Unsupported marker|Bogus|structure", complaint)
    )


def header(jpeg: bytes) -> tuple[int, int, int] | None:
    """Return the height, the width and how far the decoder can shrink it, or None for odd data."""
    try:
        height, width, _, subsampling = simplejpeg.decode_jpeg_header(jpeg)
    except (ValueError, KeyError):
        return None
    # Colour that is subsampled along one axis only shrinks along with the rest, and would smear.
    return height, width, _MAX_REDUCTION if subsampling in ("444", "420") else 2


def colour_marker(*, ycbcr: bool) -> bytes:
    """Return the segment that tells a decoder whether the channels are YCbCr or RGB."""
    return b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00" + bytes([ycbcr])


def without_colour_markers(segments: bytes) -> bytes:
    """Drop the segments that would overrule `colour_marker`. `segments` is what follows START."""
    at = 0
    while at + 4 <= len(segments) and segments[at] == 0xFF and segments[at + 1] != _SCAN:
        end = at + 2 + int.from_bytes(segments[at + 2 : at + 4])
        if segments[at + 1] in (_JFIF, _ADOBE):
            segments = segments[:at] + segments[end:]
        else:
            at = end
    return segments

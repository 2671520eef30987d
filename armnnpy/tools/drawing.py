"""Detections and segmentations as pictures."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from armnnpy.tensor import Array
from armnnpy.tools.files.images import Photo
from armnnpy.tools.postprocess import Finding


def draw_detections(photo: Photo, findings: Sequence[Finding]) -> Image.Image:
    picture = photo.picture.copy()
    size = max(12, min(picture.size) // 30)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(size)
    for finding in reversed(findings):  # the best one ends up on top
        assert finding.box is not None
        (left, right), (top, bottom) = sorted(finding.box[::2]), sorted(finding.box[1::2])
        text, colour = " ".join(f"{finding.label or finding.index} {finding.score:.2f}".split()), _colour(finding.index)
        pen.rectangle((left, top, right, bottom), outline=colour, width=max(2, size // 6))
        pen.rectangle((left, top, left + pen.textlength(text, font) + 8, top + size + 6), fill=colour)
        pen.text((left + 4, top + 2), text, fill="black", font=font)
    return picture


def draw_mask(photo: Photo, mask: Array) -> Image.Image:
    """A palette picture of the photograph's size. Each pixel's value is its class; class 0 is black."""
    left, top, right, bottom = photo.seen
    scale_x, scale_y = mask.shape[1] / (right - left), mask.shape[0] / (bottom - top)
    picture = Image.fromarray(mask.astype(np.uint8)).transform(
        photo.picture.size, Image.Transform.AFFINE, (scale_x, 0, -left * scale_x, 0, scale_y, -top * scale_y)
    )
    picture.putpalette([0, 0, 0, *(level for index in range(1, 256) for level in _colour(index))])
    return picture


def _colour(index: int) -> tuple[int, ...]:
    """Steps of the golden ratio keep neighbouring classes far apart in hue."""
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb((0.3 + 0.618034 * index) % 1, 0.65, 1))

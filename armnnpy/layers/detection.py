"""Layers that pick boxes."""

import math

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import require_rank
from armnnpy.tensor import UNKNOWN, TensorInfo


@frozen
class DetectionPostProcessDescriptor(Descriptor):
    """Decodes an SSD's boxes and drops those that overlap a better one.

    It gives boxes as (top, left, bottom, right), classes, scores and their count. Unused places hold zeros.
    `scales` divide the encoded (y, x, height, width). Regular suppression treats each class apart.
    """

    weight_inputs = (2,)

    max_detections: int
    classes: int
    score_threshold: float = 0.0
    iou_threshold: float = 0.5
    scales: tuple[float, float, float, float] = (10.0, 10.0, 5.0, 5.0)
    classes_per_detection: int = 1
    regular_suppression: bool = False
    detections_per_class: int = 100

    def infer(self, boxes: TensorInfo, scores: TensorInfo, anchors: TensorInfo) -> list[TensorInfo]:
        require_rank(boxes, 3, "the boxes")
        require_rank(scores, 3, "the scores")
        count = boxes.shape[1]
        require(boxes.shape[0] == 1 and boxes.shape[2] >= 4, "the boxes must be [1, anchors, 4 or more]")
        require(scores.shape[:2] == (1, count) and anchors.shape == (count, 4), "each box needs scores and an anchor")
        require(scores.shape[2] - self.classes in (0, 1), f"the scores must be for {self.classes} classes, or one more")
        counts = self.classes, self.classes_per_detection, self.detections_per_class, self.max_detections + 1
        require(min(counts) > 0, "its counts of classes and detections must be positive")
        require(0 < self.iou_threshold <= 1, "the IoU threshold must be above 0 and at most 1")
        places = self.max_detections * self.classes_per_detection
        return [TensorInfo((1, places, 4)), TensorInfo((1, places)), TensorInfo((1, places)), TensorInfo((1,))]


@frozen
class NonMaxSuppressionDescriptor(Descriptor):
    """The indices of the best boxes that do not overlap, padded with zeros, and their count.

    With a `sigma` input, overlap lowers a score gradually, and the scores are a middle output.
    """

    max_outputs: int

    def infer(
        self,
        boxes: TensorInfo,
        scores: TensorInfo,
        iou_threshold: TensorInfo,
        score_threshold: TensorInfo,
        sigma: TensorInfo | None = None,
    ) -> list[TensorInfo]:
        require(scores.rank == 1 and boxes.shape == (scores.size, 4), "it needs [n, 4] boxes and [n] scores")
        require(all(info.size == 1 for info in (iou_threshold, score_threshold, sigma) if info), "it needs scalars")
        require(self.max_outputs >= 0, "the number of outputs must not be negative")
        kept_scores = [TensorInfo((self.max_outputs,))] if sigma else []
        return [TensorInfo((self.max_outputs,), "int32"), *kept_scores, TensorInfo((), "int32")]


@frozen
class ClassSuppressionDescriptor(Descriptor):
    """For each image and class, the `most` best boxes that no better one overlaps, as rows of (image, class, box).

    Boxes are [images, count, 4] with two opposite corners each, and scores are [images, classes, count].
    """

    most: int = 0
    iou_threshold: float = 0.0
    score_threshold: float = -math.inf

    @property
    def layer_type(self) -> str:
        return "NonMaxSuppression"

    def infer(self, boxes: TensorInfo, scores: TensorInfo) -> TensorInfo:
        require_rank(scores, 3, "the scores")
        require(boxes.shape == (scores.shape[0], scores.shape[2], 4), "each score needs a box of 4 values")
        require(0 <= self.iou_threshold <= 1, "the IoU threshold must be from 0 to 1")
        return TensorInfo((UNKNOWN, 3), "int64")

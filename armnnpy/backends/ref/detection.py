"""Picking boxes. Detectors end here on every backend, so only the few boxes that matter are ever decoded."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from armnnpy.backends.ref.numerics import dequantize
from armnnpy.backends.ref.workload import FLOATS, QUANTIZED, RefWorkload
from armnnpy.layers.detection import (
    ClassSuppressionDescriptor,
    DetectionPostProcessDescriptor,
    NonMaxSuppressionDescriptor,
)
from armnnpy.tensor import Array, TensorInfo

_FIRST_BATCH, _LARGEST_BATCH = 48, 256


class RefDetectionPostProcessWorkload(RefWorkload[DetectionPostProcessDescriptor]):
    types = FLOATS + QUANTIZED

    def configure(self) -> None:
        self._boxes, self._scores, self._anchors = map(_real_values, self.inputs)
        self._scales = np.array(self.descriptor.scales, np.float32).astype(np.float64)[:, None]

    def compute(self, boxes: Array, scores: Array, anchors: Array) -> list[Array]:
        descriptor = self.descriptor
        scores = scores[0, :, scores.shape[2] - descriptor.classes :]

        def decode(chosen: Array) -> Array:
            encoded = self._boxes(boxes[0].take(chosen, 0).T[:4]) / self._scales
            anchor = self._anchors(anchors.take(chosen, 0).T).astype(np.float64)
            centre = (encoded[:2] * anchor[2:] + anchor[:2]).astype(np.float32)
            half = (0.5 * np.exp(encoded[2:]) * anchor[2:]).astype(np.float32)
            return np.concatenate([centre - half, centre + half])

        pick = self._each_class if descriptor.regular_suppression else self._best_classes
        chosen, corners, classes = pick(scores, decode)
        count, width = classes.shape
        step = 1 if descriptor.regular_suppression else descriptor.classes_per_detection
        results = np.zeros((self.outputs[1].size // step, step, 6), np.float32)
        results[:count, :width, :4] = corners.T[:, None]
        results[:count, :width, 4] = classes
        results[:count, :width, 5] = self._scores(scores[chosen[:, None], classes])
        return [results[..., :4], results[..., 4], results[..., 5], np.array(count, np.float32)]

    def _best_classes(self, scores: Array, decode: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
        descriptor = self.descriptor
        ranked = self._ranked(scores.max(1))
        chosen, corners = suppress(ranked, decode, descriptor.iou_threshold, descriptor.max_detections)
        return chosen, corners, _falling_order(scores[chosen])[:, : descriptor.classes_per_detection]

    def _each_class(self, scores: Array, decode: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
        descriptor = self.descriptor
        most = min(descriptor.detections_per_class, descriptor.max_detections)
        found, tops = np.empty((2, 0), np.intp), scores.max(0) if len(scores) else np.empty(0)
        for label in _falling_order(tops):
            if most == 0 or (found.shape[1] == descriptor.max_detections and tops[label] < scores[*found[:, -1]]):
                break
            chosen, _ = suppress(self._ranked(scores[:, label]), decode, descriptor.iou_threshold, most)
            found = np.hstack([found, [chosen, np.full_like(chosen, label)]])
            found = found[:, np.lexsort([found[1], -self._scores(scores[*found])])[: descriptor.max_detections]]
        return found[0], decode(found[0]), found[1, :, None]

    def _ranked(self, scores: Array) -> Iterator[Array]:
        """The boxes that reach the threshold, best first, in growing batches."""
        order, start, size = _falling_order(scores), 0, _FIRST_BATCH
        while start < len(order):
            batch = order[start : start + size]
            batch = batch[self._scores(scores[batch]) >= self.descriptor.score_threshold]
            if not len(batch):
                return
            yield batch
            start, size = start + size, min(2 * size, _LARGEST_BATCH)


class RefNonMaxSuppressionWorkload(RefWorkload[NonMaxSuppressionDescriptor]):
    types = ("float32",)

    def compute(
        self, boxes: Array, scores: Array, iou_threshold: Array, score_threshold: Array, sigma: Array | None = None
    ) -> list[Array]:
        softness = 0 if sigma is None else sigma.item()
        if softness < 0:
            raise self.failure(f"sigma is {softness}, below 0")
        corners = np.vstack([np.minimum(boxes[:, :2], boxes[:, 2:]).T, np.maximum(boxes[:, :2], boxes[:, 2:]).T])
        floor, most = score_threshold.item(), self.descriptor.max_outputs
        chosen, kept_scores, count = np.zeros(most, np.int32), np.zeros(most, np.float32), 0
        scores, alive = scores.copy(), np.flatnonzero(scores > floor)
        while count < most and len(alive):
            best = alive[scores[alive].argmax()]
            chosen[count], kept_scores[count], count = best, scores[best], count + 1
            overlap = overlaps(corners[:, [best]], corners[:, alive])[0]
            if softness:
                scores[alive] *= np.exp(-0.5 / softness * overlap * overlap)
            alive = alive[(alive != best) & (overlap < iou_threshold.item()) & (scores[alive] > floor)]
        return [chosen, *([] if sigma is None else [kept_scores]), np.array(count)]


class RefClassSuppressionWorkload(RefWorkload[ClassSuppressionDescriptor]):
    types = ("float32",)

    def compute(self, boxes: Array, scores: Array) -> Array:
        descriptor, rows = self.descriptor, [np.empty((0, 3), np.int64)]
        near, far = boxes[..., :2], boxes[..., 2:]
        corners = np.concatenate([np.minimum(near, far), np.maximum(near, far)], -1).swapaxes(-1, -2)
        is_candidate = (scores > np.float32(descriptor.score_threshold)) & (descriptor.most > 0)
        for image, label in np.argwhere(is_candidate.any(-1)):
            candidates = np.flatnonzero(is_candidate[image, label])
            ranked = candidates[_falling_order(scores[image, label, candidates])]
            batches = np.split(ranked, range(_LARGEST_BATCH, len(ranked), _LARGEST_BATCH))
            decode = functools.partial(corners[image].take, axis=1)
            chosen, _ = suppress(batches, decode, descriptor.iou_threshold, descriptor.most)
            rows.append(np.stack(np.broadcast_arrays(image, label, chosen), 1))
        return np.concatenate(rows)


def suppress(
    batches: Iterable[Array], decode: Callable[[Array], Array], threshold: float, most: int
) -> tuple[Array, Array]:
    """The first boxes that no earlier kept one overlaps by more than the threshold, and their corners."""
    chosen, corners = np.empty(0, np.intp), np.empty((4, 0), np.float32)
    for batch in batches:
        new = decode(batch)
        # Sets of boxes are the bits of Python integers, which cost far less than small arrays.
        clashes = np.packbits(overlaps(np.concatenate([new, corners], 1), new) > threshold, 1, "little")
        alive, kept = (1 << len(batch)) - 1, list[int]()
        if len(chosen):
            alive &= ~int.from_bytes(np.bitwise_or.reduce(clashes[len(batch) :]).tobytes(), "little")
        while alive and len(chosen) + len(kept) < most:
            kept.append((alive & -alive).bit_length() - 1)
            alive &= (alive - 1) & ~int.from_bytes(clashes[kept[-1]].tobytes(), "little")
        chosen, corners = np.concatenate([chosen, batch.take(kept)]), np.concatenate([corners, new.take(kept, 1)], 1)
        if len(chosen) == most:
            break
    return chosen, corners


def overlaps(a: Array, b: Array) -> Array:
    """The intersection over union of each pair. Both hold rows of tops, lefts, bottoms and rights."""
    sides = np.maximum(np.minimum(a[2:, :, None], b[2:, None]) - np.maximum(a[:2, :, None], b[:2, None]), 0)
    shared = sides[0] * sides[1]
    first, second = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return np.fmax(shared / (first[:, None] + second - shared), 0)  # two empty boxes give 0, not NaN


def _falling_order(scores: Array) -> Array:
    """The indices that sort the last axis from high to low. The first of equal scores comes first."""
    return (-scores if scores.dtype.kind == "f" else ~scores).argsort(kind="stable")


def _real_values(info: TensorInfo) -> Callable[[Array], Array]:
    if info.dtype.itemsize > 1 or np.ndim(info.scale):
        return lambda stored: dequantize(stored, info)
    return dequantize(np.arange(256).astype(info.dtype), info).take

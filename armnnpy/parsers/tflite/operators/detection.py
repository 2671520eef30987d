"""Operators that pick boxes."""

from armnnpy.errors import ParseError
from armnnpy.layers import DetectionPostProcessDescriptor, NonMaxSuppressionDescriptor
from armnnpy.parsers.tflite.operator import Operator, operator, plain

plain("NON_MAX_SUPPRESSION_V4", NonMaxSuppressionDescriptor(2), (6, 4), (6,), (), (), max_outputs=2)
plain("NON_MAX_SUPPRESSION_V5", NonMaxSuppressionDescriptor(2), (6, 4), (6,), (), (), (), max_outputs=2)


@operator("TFLite_Detection_PostProcess", DetectionPostProcessDescriptor(2, 3), (1, 6, 4), (1, 6, 3), (6, 4))
def _detection(op: Operator) -> None:
    options = {"detections_per_class": 100, "use_regular_nms": False} | op.custom_options()

    def number(name: str) -> float:
        value = options.get(name)
        if not isinstance(value, int | float):
            raise ParseError(f"the option {name} is missing or not a number")
        return value

    descriptor = DetectionPostProcessDescriptor(
        max_detections=int(number("max_detections")),
        classes=int(number("num_classes")),
        score_threshold=number("nms_score_threshold"),
        iou_threshold=number("nms_iou_threshold"),
        scales=(number("y_scale"), number("x_scale"), number("h_scale"), number("w_scale")),
        classes_per_detection=int(number("max_classes_per_detection")),
        regular_suppression=bool(number("use_regular_nms")),
        detections_per_class=int(number("detections_per_class")),
    )
    op.emit(descriptor)

"""Resizing."""

from armnnpy.layers.interpolation import InterpolateDescriptor
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator

_FIELDS = {
    "mode": "method",
    "axes": "axes",
    "coordinate_transformation_mode": "alignment",
    "nearest_mode": "rounding",
    "keep_aspect_ratio_policy": "aspect",
    "cubic_coeff_a": "cubic_coefficient",
    "exclude_outside": "exclude_outside",
    "antialias": "antialias",
    "extrapolation_value": "outside_value",
    "sizes": "sizes",
    "scales": "scales",
    "roi": "region",
}
_BEFORE_OPSET_11 = {"alignment": "asymmetric", "rounding": "floor"}


@operator("Resize", "Upsample")
def _resize(node: Node) -> Value:
    fields = {field: node.get(name) for name, field in _FIELDS.items()}
    if fields["alignment"] != "tf_crop_and_resize":
        del fields["region"]
    return node.x.apply(InterpolateDescriptor(), **fields | (_BEFORE_OPSET_11 if node.opset < 11 else {}))

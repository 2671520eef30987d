"""One parser entry for each ONNX operator that is not read by its function body. Importing a family registers it."""

import armnnpy.parsers.onnx.operators.attention
import armnnpy.parsers.onnx.operators.control
import armnnpy.parsers.onnx.operators.convolution
import armnnpy.parsers.onnx.operators.elementwise
import armnnpy.parsers.onnx.operators.generating
import armnnpy.parsers.onnx.operators.indexing
import armnnpy.parsers.onnx.operators.matrices
import armnnpy.parsers.onnx.operators.movement
import armnnpy.parsers.onnx.operators.normalization
import armnnpy.parsers.onnx.operators.pooling
import armnnpy.parsers.onnx.operators.quantization
import armnnpy.parsers.onnx.operators.recurrent
import armnnpy.parsers.onnx.operators.reduction
import armnnpy.parsers.onnx.operators.resize
import armnnpy.parsers.onnx.operators.sampling
import armnnpy.parsers.onnx.operators.spectral
import armnnpy.parsers.onnx.operators.vision

"""One parser entry for each TFLite operator. Importing a family registers its entries."""

import armnnpy.parsers.tflite.operators.control
import armnnpy.parsers.tflite.operators.conversion
import armnnpy.parsers.tflite.operators.convolution
import armnnpy.parsers.tflite.operators.detection
import armnnpy.parsers.tflite.operators.elementwise
import armnnpy.parsers.tflite.operators.gathering
import armnnpy.parsers.tflite.operators.generating
import armnnpy.parsers.tflite.operators.hashing
import armnnpy.parsers.tflite.operators.movement
import armnnpy.parsers.tflite.operators.normalization
import armnnpy.parsers.tflite.operators.pooling
import armnnpy.parsers.tflite.operators.rearranging
import armnnpy.parsers.tflite.operators.recurrent
import armnnpy.parsers.tflite.operators.reduction
import armnnpy.parsers.tflite.operators.resize
import armnnpy.parsers.tflite.operators.sampling
import armnnpy.parsers.tflite.operators.scattering
import armnnpy.parsers.tflite.operators.spectral
import armnnpy.parsers.tflite.operators.stablehlo

"""How each family of layers lowers. Importing a family registers it."""

import armnnpy.compiler.lowering.activation
import armnnpy.compiler.lowering.attention
import armnnpy.compiler.lowering.channel_norms
import armnnpy.compiler.lowering.control
import armnnpy.compiler.lowering.conversion
import armnnpy.compiler.lowering.convolution
import armnnpy.compiler.lowering.dynamic_range
import armnnpy.compiler.lowering.elementwise
import armnnpy.compiler.lowering.gathering
import armnnpy.compiler.lowering.lstm
import armnnpy.compiler.lowering.movement
import armnnpy.compiler.lowering.narrow_formats
import armnnpy.compiler.lowering.normalization
import armnnpy.compiler.lowering.pooling
import armnnpy.compiler.lowering.recurrent
import armnnpy.compiler.lowering.reduction
import armnnpy.compiler.lowering.resize
import armnnpy.compiler.lowering.searching
import armnnpy.compiler.lowering.spectral
import armnnpy.compiler.lowering.transposed
import armnnpy.compiler.lowering.windowing

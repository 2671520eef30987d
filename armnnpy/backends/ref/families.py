"""Every family of CpuRef's workloads. Importing a family registers its workloads."""

import armnnpy.backends.ref.activation
import armnnpy.backends.ref.attention
import armnnpy.backends.ref.channel_norms
import armnnpy.backends.ref.control
import armnnpy.backends.ref.conversion
import armnnpy.backends.ref.convolution
import armnnpy.backends.ref.custom
import armnnpy.backends.ref.detection
import armnnpy.backends.ref.elementwise
import armnnpy.backends.ref.gathering
import armnnpy.backends.ref.generating
import armnnpy.backends.ref.hashing
import armnnpy.backends.ref.lstm
import armnnpy.backends.ref.movement
import armnnpy.backends.ref.narrow_formats
import armnnpy.backends.ref.normalization
import armnnpy.backends.ref.pooling
import armnnpy.backends.ref.rearranging
import armnnpy.backends.ref.recurrent
import armnnpy.backends.ref.reduction
import armnnpy.backends.ref.resize
import armnnpy.backends.ref.sampling
import armnnpy.backends.ref.scattering
import armnnpy.backends.ref.searching
import armnnpy.backends.ref.spectral
import armnnpy.backends.ref.windowing

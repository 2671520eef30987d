"""Rewrites that hold for every backend. None changes an integer result."""

from collections.abc import Callable

from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.passes.attention import fuse_attention
from armnnpy.optimizer.passes.convolutions import fold_batch_norms, fold_biases, form_dilated_convolutions
from armnnpy.optimizer.passes.dead_layers import remove_dead_layers
from armnnpy.optimizer.passes.exponentials import fuse_exponentials
from armnnpy.optimizer.passes.fusion import fold_pads, fuse_activations
from armnnpy.optimizer.passes.layout import carry_layout
from armnnpy.optimizer.passes.rearrangements import cancel_transposes, merge_rearrangements
from armnnpy.optimizer.passes.reductions import fuse_reductions
from armnnpy.optimizer.passes.rotary import fuse_rotary_embeddings

PASSES: tuple[Callable[[Graph], None], ...] = (
    remove_dead_layers,
    carry_layout,
    fuse_reductions,
    fuse_exponentials,
    fuse_rotary_embeddings,
    cancel_transposes,
    merge_rearrangements,
    fuse_attention,
    form_dilated_convolutions,
    fold_pads,
    fold_batch_norms,
    fold_biases,
    fuse_activations,
)

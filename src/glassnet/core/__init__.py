"""Tensors, primitives and their derivatives, the tape, and names.

Read in this order: tape, tensor, primitive, arithmetic, layout, gradients, names, module, trace.
"""

from glassnet.core import tensor as tensor  # first, because its operators load the primitives

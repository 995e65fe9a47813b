"""Tensors, primitives and their derivatives, the tape, parameters and names.

Read in this order: tape, tensor, primitive, arithmetic, layout, gradients, grad, parameter, module,
names, trace.
"""

from glassnet.core import tensor as tensor  # first, because its operators load the primitives

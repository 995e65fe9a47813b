"""Weights in one byte each: half the memory of bfloat16, and so nearly twice the speed."""

from typing import Any

import numpy as np

from glassnet.core.layout import gather
from glassnet.core.module import Module
from glassnet.core.parameter import Parameter
from glassnet.core.tensor import Tensor
from glassnet.nn.layers import weighted_sum
from glassnet.nn.linear import Linear

ROWS_AT_ONCE = 64  # the whole matrix is never widened


class RoundedLinear(Linear):
    """W[i, j] ≈ row_scale[i] · weight[i, j] · column_scale[j], with weights from −127 to 127.

    Some rows and columns are far larger than the rest. Scaling both keeps the small ones' detail.
    """

    def __init__(self, exact: Linear) -> None:
        matrix = exact.weight.numbers
        sample = matrix[:: max(1, len(matrix) // 256)].astype(np.float32)
        columns = np.sqrt((sample**2).mean(0))
        columns += 0.1 * columns.mean() + 1e-20
        whole = np.empty(matrix.shape, np.int8)
        rows = np.empty(len(matrix), np.float32)
        for start in range(0, len(matrix), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            even = matrix[part].astype(np.float32) / columns
            rows[part] = np.abs(even).max(1) / 127 + 1e-20
            whole[part] = np.rint(even / rows[part, None])
        self.weight, self.bias = Parameter.over(whole), exact.bias
        self.row_scale: Any = Parameter(rows)
        self.column_scale: Any = Parameter(columns)

    def forward(self, x: Tensor) -> Tensor:
        z: Tensor = weighted_sum(x * self.column_scale, self.weight, None) * self.row_scale
        return z if self.bias is None else z + self.bias

    def rows(self, ids: Tensor) -> Tensor:
        scaled: Tensor = (
            super().rows(ids) * self.column_scale * gather(self.row_scale, ids, axis=0)[..., None]
        )
        return scaled


def is_rounded(model: Module) -> bool:
    return any(isinstance(part, RoundedLinear) for part in model.named_parts().values())

"""Taking many steps in one call, with no Python between them."""

from collections.abc import Callable

import numpy as np

from glassnet import engines
from glassnet.core.layout import gather, scatter
from glassnet.core.tape import Array, active_tape
from glassnet.core.tensor import Tensor
from glassnet.engines.capture import Sketch

MOST_STEPS = 16_384


class Series:
    """Calls `step` once for each row of some tables, and gathers the number that each call returns.

    A plan counts through the rows itself. Its tables have `room` rows, however many are in use. The
    first table's rows run over examples, which devices may share out.
    """

    def __init__(
        self, step: Callable[..., Tensor], engine: str | None, room: int, afresh: bool
    ) -> None:
        self._step, self._room = step, min(room, MOST_STEPS)
        self._one_by_one = afresh or engines.chosen(engine) == "numpy"
        function = self._single if self._one_by_one else self._counted
        split = {"0": 0 if self._one_by_one else 1}
        self.program = engines.program(function, engine, afresh=afresh, split=split)

    def _single(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"result": self._step(*given.values())}

    def _counted(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        now, results, tape = given.pop("@now"), given.pop("@results"), active_tape.get()
        assert isinstance(tape, Sketch)
        tape.series = (now, self._room)
        result = self._step(*[gather(table, now, axis=0) for table in given.values()])
        return {
            "@now": now + 1,
            "@results": scatter(results, now, result.astype(results.dtype), axis=0, add=False),
        }

    def _arguments(
        self, tables: tuple[Array, ...], dtype: np.dtype[np.generic]
    ) -> dict[str, Array]:
        arguments = {"@now": np.zeros((), np.int32), "@results": np.zeros(self._room, dtype)}
        for number, table in enumerate(tables):
            arguments[str(number)] = np.zeros((self._room, *table.shape[1:]), table.dtype)
            arguments[str(number)][: len(table)] = table
        return arguments

    def prepare(
        self, tables: tuple[Array, ...], dtype: np.dtype[np.generic]
    ) -> Callable[[], Array]:
        """Do any compiling now, and return the function that takes the steps."""
        count = len(tables[0])
        if self._one_by_one:
            each = ({str(n): np.asarray(x[i]) for n, x in enumerate(tables)} for i in range(count))
            return lambda: np.array([self.program(given)["result"] for given in each])
        self.program.prepare(arguments := self._arguments(tables, dtype))

        def run() -> Array:
            self.program(arguments, repeat=count)
            return arguments["@results"][:count]

        return run

    def source(self, tables: tuple[Array, ...], dtype: np.dtype[np.generic]) -> str:
        return self.program.source({} if self._one_by_one else self._arguments(tables, dtype))

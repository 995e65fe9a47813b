"""Settings: the fields that a plan was made for. It holds only while they stay as they were."""

from collections import deque
from collections.abc import Callable, Mapping
from operator import is_
from typing import Any

import numpy as np

from glassnet.core import fields
from glassnet.core.parameter import Parameter
from glassnet.core.randomness import state_of
from glassnet.core.tensor import Tensor


class Settings:
    """A parameter's numbers are no setting, since plans read them where they lie. Nor are the fields
    that a class lists as its `bookkeeping`."""

    def __init__(self, *holders: object) -> None:
        self._seen: set[int] = set()
        self._fields: list[tuple[Any, int, tuple[Any, ...], tuple[Any, ...]]] = []
        self._numbers: list[tuple[Callable[[], object], object]] = []
        for holder in holders:
            self.add(holder)

    def add(self, holder: Any, deep: bool = True) -> None:
        """Unless `deep`, only lists, tuples and dictionaries are looked into."""
        if not deep and not isinstance(holder, list | tuple | dict):
            return
        if (
            type(holder) in fields.PLAIN
            or isinstance(holder, Parameter)
            or id(holder) in self._seen
        ):
            return
        self._seen.add(id(holder))
        if isinstance(holder, Tensor):
            if type(holder) is Tensor:
                self._keep_identical(lambda: [holder.node])
            return
        if isinstance(holder, np.ndarray):
            self._numbers.append((holder.tobytes, holder.tobytes()))
            return
        if isinstance(holder, set):
            self._numbers.append((holder.copy, holder.copy()))
            return
        if (draws := state_of(holder)) is not None:
            self._numbers.append((lambda: state_of(holder), draws))
            return
        ignored = getattr(type(holder), "bookkeeping", ())
        held = {key: value for key, value in fields.contents(holder) if key not in ignored}
        table = (
            holder
            if isinstance(holder, list | tuple | deque | Mapping)
            else getattr(holder, "__dict__", ())
        )
        if not isinstance(table, tuple) and (held or isinstance(table, list | dict | deque)):
            self._fields.append((table, len(table), tuple(held), tuple(held.values())))
        elif held and not hasattr(holder, "__dict__") and not isinstance(holder, tuple):  # slots
            self._keep_identical(lambda: [x for _, x in fields.contents(holder)])
        for value in held.values():
            self.add(value, deep)

    def _keep_identical(self, held: Callable[[], list[Any]]) -> None:
        before = held()
        self._numbers.append((lambda: all(map(is_, held(), before)), True))

    def still_hold(self) -> bool:
        try:
            for table, length, keys, values in self._fields:
                if len(table) != length or not all(map(is_, map(table.__getitem__, keys), values)):
                    return False
        except KeyError:
            return False
        return all(now() == before for now, before in self._numbers)

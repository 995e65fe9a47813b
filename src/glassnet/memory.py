"""Refusing a job that cannot fit in this computer's memory, before it starts."""

from glassnet.errors import GlassnetError, needed_for


def in_bytes(count: float) -> str:
    """
    >>> in_bytes(497_759_232)
    '498 MB'
    """
    unit = min(5, (len(str(round(count * 1.0005))) - 1) // 3)
    return f"{count / 1000**unit:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB', 'PB'][unit]}"


def require_memory(needed: float, what: str, cure: str) -> None:
    if needed < 2**28:
        return
    with needed_for("A job of this size"):
        import psutil

    memory = psutil.virtual_memory()
    room = max(memory.available, memory.total // 2)  # other programs can be made to give way
    if needed > room:
        raise GlassnetError(
            f"{what} needs about {in_bytes(needed)} of memory, and {in_bytes(room)} is to be had. {cure}"
        )

"""What worker processes call. It imports nothing, so that it adds nothing to their start."""


def same(n: int) -> int:
    return n


def crunch(steps: int) -> int:
    return sum(n * n for n in range(steps))

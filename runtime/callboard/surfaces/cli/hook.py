def hook(*words: str) -> int:
    return 0

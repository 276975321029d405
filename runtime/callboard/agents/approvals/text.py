def visible(text: str) -> str:
    """With escapes for all that could hide or move text, so that a person reads what is there."""
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)

"""A word is a Python string or integer, whatever array or scalar it arrives in."""

Key = str | int


def to_python(value: object) -> object:
    """Tensors hash by identity, so equal ones would be different words."""
    return value.tolist() if hasattr(value, "tolist") else value


def as_key(word: object) -> Key:
    if type(word) is str:
        return word
    value = to_python(word)
    if isinstance(value, str):
        return str.__str__(value)  # Not a subclass, which a saved model could not hold.
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    raise TypeError(f"a word must be a string or an integer, but got {word!r:.40}")

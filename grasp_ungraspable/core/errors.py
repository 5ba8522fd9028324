"""The error that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause, and is shown with no traceback."""


def require_within(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Raise InputError unless low <= value <= high. NaN is never within."""
    if not low <= value <= high:
        raise InputError(f"{name} is {value:g}, outside {low:g} to {high:g} {unit}".rstrip())

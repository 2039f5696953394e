"""The one error that users see."""


class Refusal(Exception):
    """Work that was not done. The message says where, what and what next, and quotes no personal data."""

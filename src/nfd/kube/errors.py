"""The ways in which a request to the API server fails, each with a class of its own."""

from nfd.formats.errors import UserError, printable


class ApiError(UserError):
    """A request failed. Status 0 means that there was no valid answer."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(printable(f"{message[:1000]} (HTTP {status})" if status else message))
        self.status = status
        self.retry_after = retry_after


class Forbidden(ApiError):
    """The role lacks the right. An API server that is still starting says so too."""


class NotFound(ApiError):
    """The object does not exist, or its kind is not served."""


class Conflict(ApiError):
    """The object has changed since it was read, or exists already."""


class Expired(ApiError):
    """The resourceVersion of a watch, or the token of a list's next page, is too old."""


class TooLarge(ApiError):
    """The request, or the object that it would store, is too large."""


_BY_STATUS: dict[int, type[ApiError]] = {403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired, 413: TooLarge}


def api_error(status: int, message: str, retry_after: float = 0) -> ApiError:
    """Returns the error for an HTTP status."""
    return _BY_STATUS.get(status, ApiError)(status, message, retry_after)

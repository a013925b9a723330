"""The failures of fetching a spec."""

from nfd.formats.errors import UserError


class RegistryError(UserError):
    pass


class NotFound(RegistryError):
    pass

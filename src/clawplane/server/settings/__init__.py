"""Settings from the environment. An error names the variable and never its value."""

from clawplane.server.settings.variables import SettingError

__all__ = ["SettingError"]

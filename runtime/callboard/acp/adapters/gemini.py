"""Gemini CLI, which has not been tried."""

from callboard.acp.adapter import Adapter, Launch, Setting
from callboard.kernel.errors import InvalidInputError


class Gemini(Adapter):
    command = ("gemini", "--acp")
    package = "@google/gemini-cli"
    how_to_log_in = "Run `gemini` once, and log in."

    def configure(self, setting: Setting) -> Launch:
        if not setting.is_free:
            raise InvalidInputError(
                f"Gemini CLI cannot be held to the permissions {setting.policy.permissions!r}, "
                "since its own settings may allow more. It runs only with 'full', as by --yes."
            )
        return Launch(self.argv)

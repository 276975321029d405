from callboard.acp.adapters import adapter_named
from callboard.acp.driver import AcpDriver
from callboard.agents.driver import DrivenModel, Driver, DriverContext
from callboard.agents.models.model import Model
from callboard.agents.models.naming import model_named


class AcpModel(DrivenModel):
    """An outside agent, named `acp:` and then a name such as `claude`, or a command line."""

    max_output = None

    def __init__(self, name: str) -> None:
        self.name = self.account = name
        self.adapter = adapter_named(name.removeprefix("acp:"))

    def named(self, name: str) -> Model:
        return model_named(name)

    def check_installed(self) -> None:
        self.adapter.check_installed()

    def driver(self, context: DriverContext) -> Driver:
        for each in context.agent.fallback:  # Or it would be found missing when nobody is there.
            if isinstance(each, DrivenModel):
                each.check_installed()
        return AcpDriver(context, self.adapter)

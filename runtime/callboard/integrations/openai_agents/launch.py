"""What `Runner.run` was given besides the agent, as the parts of a durable agent need it."""

from contextvars import ContextVar

from agents import Model, ModelProvider
from attrs import Factory, frozen

from callboard.kernel.errors import CallboardError


@frozen
class Launch:
    provider: ModelProvider
    model: str | Model | None
    """That of `RunConfig`, which takes the place of each agent's."""
    key: str
    """Tells it from the workflow's other launches, and is the same at each replay."""
    is_recorded: bool
    """Whether it begins with a durable agent."""
    _models: dict[str | None, Model] = Factory(dict)

    def model_for(self, own: str | Model | None) -> Model:
        if isinstance(chosen := self.model or own, Model):
            return chosen
        if chosen not in self._models:
            self._models[chosen] = self.provider.get_model(chosen)
        return self._models[chosen]


launch_here = ContextVar[Launch | None]("callboard.openai_agents.launch", default=None)


def current_launch() -> Launch:
    """Never a guess, which could send a prompt to the wrong provider."""
    if launch := launch_here.get():
        return launch
    raise CallboardError(
        "A durable agent runs only through `agents.Runner`, and the SDK's default runner must not "
        "be replaced after durable() is called."
    )

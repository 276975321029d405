"""From a caller's choices to a recipe, and from a recipe to an agent."""

from callboard.agents.agent import Agent, check_fallbacks
from callboard.agents.background.events import Recipe
from callboard.agents.background.service import Detached
from callboard.agents.driver import DrivenModel
from callboard.agents.models.naming import model_named
from callboard.agents.policy import Policy
from callboard.jobs.commands import environment


def agent_of(recipe: Recipe) -> Agent:
    """It has no terminal, so what it must ask waits for the page or `callboard approve`."""
    return Agent(
        model_named(recipe.model, recipe.base_url),
        tools=recipe.tools,
        policy=Policy(recipe.permissions, recipe.allow, wait=True),
        fallback=recipe.fallback,
        pass_keys=recipe.pass_keys,
    )


def detached(recipe: Recipe, inherited: bytes) -> Detached:
    """A recipe that cannot run is refused here, where someone is there to mend it."""
    check_fallbacks(agent := agent_of(recipe))
    for model in (agent.model, *agent.fallback):
        if isinstance(model, DrivenModel):
            model.check_installed()
    return {"recipe": recipe, "inherited": inherited, **environment.traits()}

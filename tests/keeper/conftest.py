from tests.keeper.keepers import no_keeper_is_left  # noqa: F401

from callboard.kernel.manifest import Manifest

LEARNING = Manifest(
    "callboard.learning",
    tools=("tools",),
    views=("view",),
    commands={
        "learning": ("cli:app", "Show what a learner has due, from a GitLearnOS repository."),
    },
)

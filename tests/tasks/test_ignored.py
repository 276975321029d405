from pathlib import Path

from tests.support import cli


async def test_a_save_names_what_git_ignores_and_nothing_of_our_own(owner, store):
    task = await owner.create_task("Build", "It ships.", workspace=".")
    Path(".gitignore").write_text("dist/\n*.log\nstore/\n")
    for name in ("dist/app.js", "src/run.log"):
        Path(name).parent.mkdir()
        Path(name).touch()

    assert (await task.save("Built.")).snapshot.ignored == ["dist/", "src/run.log"]
    assert "- Ignored: dist/, src/run.log" in (await task.read("log")).text


def test_a_shell_is_told_too():
    Path("dist").mkdir()
    Path(".gitignore").write_text("dist/\n")
    cli("task", "create", "build", "It ships.", "--workspace", ".")
    assert "because Git ignores them: dist/\n" in cli("task", "save", "build", "Built.").stdout
    listed = cli("task", "versions", "build").stdout
    assert "Versions 1 to 2 left out what Git ignores: dist/\n" in listed

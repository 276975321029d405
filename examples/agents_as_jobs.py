"""Give each prompt to a command-line agent in a Git worktree of its own, and show what each did.

    python examples/agents_as_jobs.py "claude -p" "Fix the flaky test" "Document the parser"
    python examples/agents_as_jobs.py "codex exec" ...

Run it in a repository. Each worktree starts from HEAD, and is left beside the repository for you
to review and then `git worktree remove`. Add to the command whichever flags let your agent edit.

Kill it, and run it again with the same arguments: it joins the agents, and starts none twice.
"""

import shlex
import sys
import tempfile
from pathlib import Path

import trio

import callboard


def new_folder(repository: str, *work: str) -> str:
    """`work` is an argument so that a resumed run gets the same folder only for the same work."""
    return tempfile.mkdtemp(prefix=f"{Path(repository).name}-agents-", dir=Path(repository).parent)


async def git(session: callboard.Session, *words: str | Path, key: str | None = None) -> str:
    job = await session.run(["git", *words], key=key)
    if not (await session.wait(job)).ok:
        sys.exit(await job.output())
    return (await job.output(stream="stdout")).removesuffix("\n")


async def main(command: str, *prompts: str) -> int:
    # Changing tracked files is what the agents are for, so it is no reason to stop.
    async with callboard.open_runtime(resume="keep") as rt:
        session = await rt.session("agents")
        repository = await git(session, "rev-parse", "--show-toplevel")
        making = await session.spawn(new_folder, repository, command, *prompts, key="folder")
        folder = Path(await making.result())
        base = await git(session, "rev-parse", "HEAD", key=f"{making.id} base")

        jobs = {}
        async with session.group("agents", limit=4) as agents:
            for number, prompt in enumerate(prompts, 1):
                tree, key = folder / str(number), f"{making.id} {number}"
                await git(session, "worktree", "add", "--detach", tree, base, key=f"{key} tree")
                # No shell reads a list, and after `--` a prompt is not taken for an option.
                argv = [*shlex.split(command), "--", prompt]
                jobs[tree] = await agents.run(argv, cwd=tree, timeout=3600, key=f"{key} agent")

        failed = 0
        for prompt, (tree, job) in zip(prompts, jobs.items(), strict=True):
            info = await job.info()
            failed += not info.ok
            print(f"== {info.status}: {prompt}\nIn {tree}\n{await job.output(tail=20)}")
            await git(session, "-C", tree, "add", "--intent-to-add", "--all")  # New files too.
            print(await git(session, "-C", tree, "diff", base, "--") or "No changes.", end="\n\n")

    return 1 if failed else 0


if len(sys.argv) < 3:
    sys.exit(__doc__)
sys.exit(trio.run(main, *sys.argv[1:]))

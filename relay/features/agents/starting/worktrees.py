"""A second working tree of a project, beside the first. relay never removes one."""

import os
from dataclasses import replace
from pathlib import Path

from relay.errors import RelayError
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.store.locks import FileLock
from relay.system.git import Git

_CHECKOUT_SECONDS = 300.0


def prepare(rt: Runtime, project: Path, name: str, *, only_at: Path | None = None) -> Path:
    """Return the project's folder in the worktree `name`, which is made unless it is there.

    `only_at` is the folder of an agent that already has the name which this one would get.
    """
    git, short = Git(rt.settings, rt.environ, project), rt.paths.abbreviate
    if (top := git.top()) is None:
        raise RelayError(
            phrase(
                "{folder} is no git repository, so it can have no worktree.", folder=short(project)
            )
        )
    tree, branch = top.with_name(f"{top.name}-{name}"), f"relay/{name}"
    if only_at not in (None, folder := tree / project.relative_to(top)):
        raise RelayError(
            phrase(
                "the agent in {folder} has that name. Give the worktree another.", folder=only_at
            )
        )
    with FileLock(rt.paths.locks / "worktrees"):
        if not os.path.lexists(tree):
            _add(git, tree, branch)
        elif f"worktree {tree}" not in git.run("worktree", "list", "--porcelain").text.splitlines():
            raise RelayError(
                phrase(
                    "{folder} exists, and is no worktree of it. Pick another name.",
                    folder=short(tree),
                )
            )
    return folder


def _add(git: Git, tree: Path, branch: str) -> None:
    if git.head() is None:
        raise RelayError(phrase("a worktree starts from a commit, and the project has none yet."))
    # The branch outlasts a worktree that its user has removed, and may hold work.
    is_there = git.attempt("show-ref", "--verify", "--quiet", f"refs/heads/{branch}").code == 0
    where = (str(tree), branch) if is_there else ("-b", branch, str(tree))
    # --force would also let two worktrees share a branch, so only a stale entry is cleared.
    git.attempt("worktree", "remove", str(tree))
    git.run("worktree", "add", "--no-checkout", *where)
    # Settings can depend on the branch and the folder, so they are read in the new worktree.
    inside = replace(git, folder=tree)
    try:
        careful = replace(inside, settings=_without_programs(inside))
        careful.run("reset", "--hard", "--no-recurse-submodules", timeout=_CHECKOUT_SECONDS)
    except RelayError:
        git.attempt("worktree", "remove", "--force", str(tree))  # No agent has been in it yet.
        raise


def _without_programs(git: Git) -> list[str]:
    """Return settings that switch off the repository's own filters and hooks.

    The user's filters stay, since a checkout with no Git LFS would hold pointers for files.
    """
    listing = git.run("config", "--list", "--show-scope", "-z")
    fields, users, off = os.fsdecode(listing.stdout).split("\0"), dict[str, str](), []
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = entry.partition("\n")
        if scope in ("system", "global"):
            users[key] = value
        elif key.startswith(("filter.", "hook.")):
            off.append(key)
    if listing.truncated or any("=" in key for key in off):
        raise RelayError("relay cannot switch off this repository's filters. Make it with git.")
    hooks = {f"{key.rpartition('.')[0]}.enabled=false" for key in off if key.startswith("hook.")}
    return [*(f"{key}={users.get(key, '')}" for key in off), *hooks]

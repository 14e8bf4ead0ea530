"""Small git repositories."""

import os
import subprocess


def git(folder, *arguments):
    author = ("-c", "user.name=Someone", "-c", "user.email=someone@example.invalid")
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    command = ["git", *author, *arguments]
    return subprocess.run(
        command, cwd=folder, env=env, check=True, capture_output=True, text=True
    ).stdout


def repository(folder, files):
    """Commit these files, in a new repository unless the folder has one."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    for command in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        git(folder, *command)
    return folder

"""Puts the repository's packages on sys.path, as an editable install would."""
import os
import sys


def _checkout():
    # Each git worktree has a link to this environment, and must import its own code.
    folder = os.getcwd()
    while folder != "/":
        link = os.path.join(folder, PROJECT, ".venv")
        if os.path.islink(link) and os.path.realpath(link) == os.path.realpath(sys.prefix):
            return folder
        folder = os.path.dirname(folder)
    return REPOSITORY


try:
    _root = _checkout()
except OSError:
    _root = REPOSITORY
for _folder in ROOTS:
    _folder = os.path.normpath(os.path.join(_root, _folder))
    if os.path.isdir(_folder) and _folder not in sys.path:
        sys.path.append(_folder)

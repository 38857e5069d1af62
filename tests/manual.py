"""Follow a page of the manual as a reader would: save its files, and run its code and commands in order."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"(?:Save this as\s+`([^`]+)`:\s+)?```(\w*)\n(.*?)```", re.DOTALL)


def follow(page, folder):
    """Returns all that was printed. A block without a language is output, and is not run."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = []
    for file, language, text in _BLOCK.findall((ROOT / "docs" / page).read_text()):
        if file:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text)
        elif language:
            command = {"sh": ["bash", "-ec", text], "python": [sys.executable, "-c", text]}[language]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"
            printed.append(done.stdout)
    return "".join(printed)

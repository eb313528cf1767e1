"""Finds the mesh program for the profile's three commands."""

import os
import shutil
import sys
from pathlib import Path


def mesh(*words: str) -> list[str]:
    """The command line, with $MESH_PROGRAM, the mesh on PATH, or the one installed with this."""
    beside = f"{Path(__file__).resolve().parent}/../../../bin/mesh"
    chosen = os.environ.get("MESH_PROGRAM")
    program = shutil.which(chosen) if chosen else shutil.which("mesh") or shutil.which(beside)
    if program is None:
        sys.exit(f"mesh profile: cannot find {chosen or 'mesh'}; mend PATH or MESH_PROGRAM")
    return [program, *words]

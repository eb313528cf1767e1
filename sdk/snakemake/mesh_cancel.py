#!/usr/bin/env -S python3 -B
"""mesh_cancel.py ID...: cancels those of a workflow's jobs that have not ended."""

import subprocess
import sys

from mesh_program import mesh

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    # Snakemake kills this after 2 s, and an election takes longer. In a session of its own, mesh
    # outlives that, and a second Ctrl-C too.
    sys.exit(subprocess.call(mesh("cancel", *sys.argv[1:]), start_new_session=True))

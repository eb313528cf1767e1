# Runs each job of a workflow on a mesh fleet. For Snakemake 7; later ones read config.v8+.yaml.
cluster: mesh_submit.py
cluster-status: mesh_status.py
cluster-cancel: mesh_cancel.py
jobs: 100
max-jobs-per-second: 50
max-status-checks-per-second: 50
# A shared file system may take a while to show another host's files.
latency-wait: 30
# A cancelled job leaves its outputs marked as incomplete.
rerun-incomplete: true
# mesh enforces memory, so a rule that names none gets no limit, in place of Snakemake's guess.
default-resources: mem_mb=0

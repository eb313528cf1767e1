# config.yaml for Snakemake 8 and later, which need snakemake-executor-plugin-cluster-generic.
executor: cluster-generic
cluster-generic-submit-cmd: mesh_submit.py
cluster-generic-status-cmd: mesh_status.py
cluster-generic-cancel-cmd: mesh_cancel.py
jobs: 100
max-status-checks-per-second: 50
latency-wait: 30
rerun-incomplete: true
default-resources: mem_mb=0

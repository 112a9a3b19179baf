# Tunes a situation model. As it stands, it runs on synthetic flows in about a minute.
#
#   distsec submit jobs/tune.yaml --address http://127.0.0.1:8265
#
# Every option of `distsec tune` may stand here, under the same name.
command: tune

# A path on this machine is uploaded, if it is small. A URI is read by the cluster:
#   data: labelled.csv
#   data: [s3://bucket/flows/2026-*.csv, file:///mnt/flows/more.parquet]
data: {synthetic: 8000}

# By default the run folder is fetched to runs/JOB_ID. With a URI it stays there.
# out: s3://bucket/runs/tune

trials: 24
seed: 0

# space: {num_leaves: [16, 64], learning_rate: 0.1}

# On a cluster that autoscales: ask for this many trials at once, and wait for the nodes.
# workers: 32
# wait: 15

# Where the nodes have only Ray: install distsec's libraries for this job.
# install: true

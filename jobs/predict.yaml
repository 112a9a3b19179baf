# Writes a class and probabilities for each flow. Input of 32 MiB or more is spread over the cluster.
#
#   distsec submit jobs/predict.yaml --address http://127.0.0.1:8265
command: predict

# This first tunes a small model on 4,000 synthetic flows. For your own:
#   model: runs/first               # Only its model/ folder is uploaded.
#   model: s3://bucket/runs/tune
model: {synthetic: 4000}

# Every node must be able to read a URI.
#   data: s3://bucket/flows/*.csv.gz
data: {synthetic: 400000}

# By default runs/JOB_ID/predictions.csv.
# out: s3://bucket/predictions.parquet

# install: true      # Or deep, for a network that is not on this machine.

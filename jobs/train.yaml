# Trains a differentially private network. As it stands, it runs on synthetic flows in about a minute.
#
#   distsec submit jobs/train.yaml --address http://127.0.0.1:8265
#
# Every option of `distsec train` may stand here; jobs/tune.yaml shows how to name files.
command: train

data: {synthetic: 40000}
# A private model takes its classes from here, never from the data.
classes: [Normal, Reconnaissance, Fuzzers, DoS, Exploits, Backdoor]

# With a URI, the ledger and checkpoint outlive the cluster, and --resume works on the next one.
# out: s3://bucket/runs/train

net: dp-alexnet
epsilon: 3
epochs: 10
batch_size: 2048

# By default as many CPU workers as are free and useful. For four GPUs that must first start:
# workers: 4
# gpu: true
# wait: 15

# install: true

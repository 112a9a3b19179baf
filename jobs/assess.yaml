# Gives each window of flows a situation value. Input of 32 MiB or more is spread over the cluster.
#
#   distsec submit jobs/assess.yaml --address http://127.0.0.1:8265
#
# Every option of `distsec assess` may stand here; jobs/predict.yaml shows how to name files.
command: assess

model: {synthetic: 4000}
data: {synthetic: 1000000}

window: 5min
# by: src_ip
# threats: impacts.csv

# install: true

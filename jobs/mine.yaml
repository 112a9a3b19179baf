# Publishes the 20 commonest shapes of traffic among generated hosts, with differential privacy.
#
#   distsec submit jobs/mine.yaml --address http://127.0.0.1:8265
command: mine

# For your own network, name flow logs or a graph database: data: logs/conn.*
data: {synthetic: 5000}

top: 20
epsilon: 1

# Scores two saved models on the same labelled flows, and reports their differences.
#
#   distsec submit jobs/compare.yaml --address http://127.0.0.1:8265
#
# jobs/predict.yaml shows how to name files.
command: compare

model: {synthetic: 1000}
candidate: {synthetic: 4000}
data: {synthetic: 20000}

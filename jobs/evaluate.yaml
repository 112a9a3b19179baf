# Tests a saved model on labelled flows. The figures are in the job's log, and in --json.
#
#   distsec submit jobs/evaluate.yaml --address http://127.0.0.1:8265
#
# jobs/predict.yaml shows how to name files.
command: evaluate

model: {synthetic: 4000}
data: {synthetic: 20000}

# label: attack_cat

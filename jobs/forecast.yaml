# Trains a forecaster on generated flows whose attacks come every hour.
#
#   distsec submit jobs/forecast.yaml --address http://127.0.0.1:8265
command: forecast

# For your own network, name labelled logs, or any logs and a situation model as `model`.
# Add `join: true` if the files continue one another.
data: {synthetic: 20000}

window: 5min
history: 16
horizon: 6

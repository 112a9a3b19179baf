# Rates the cellular network of the example spec, and plots its outage and delay.
#
#   distsec submit jobs/reliability.yaml --address http://127.0.0.1:8265
command: reliability
spec: specs/cellular.yaml

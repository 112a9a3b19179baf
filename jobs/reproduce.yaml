# A study of the SSA-LightGBM paper. As it stands, it is a small one on synthetic flows.
#
#   distsec submit jobs/reproduce.yaml --address http://127.0.0.1:8265 \
#     --set study=ablation --set data=UNSW_NB15_testing-set.csv --set trials=100
command: reproduce

# thresholds (Table 2), ablation (Figure 3), convergence (Figure 4), classifiers (Tables 5 and 6)
study: classifiers

# With both official files of UNSW-NB15 in a list, the split is the official one.
data: {synthetic: 4000}

trials: 24

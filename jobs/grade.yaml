# Grades the ten cities of the GRA-BPNN paper.
#
#   distsec submit jobs/grade.yaml --address http://127.0.0.1:8265
command: grade

# For your own table, remove this line and name the files.
example: true
# table: sites.xlsx
# criteria: criteria.csv
# lower: [incidents, open_vulnerabilities]

rho: 0.5

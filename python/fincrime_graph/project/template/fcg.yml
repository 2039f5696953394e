# This file brings in the dbt package fincrime_graph, from the installed fincrime-graph library.
# `fcg docs project` explains it.

# Every model and seed of this project is kept in the warehouse.
whole_project: true

# Seeds whose file here stands in place of the shipped rows, instead of adding to them.
replace_seeds: []

name: PROJECT_NAME
profile: fincrime_graph

flags:
  send_anonymous_usage_stats: false
  skip_nodes_if_on_run_start_fails: true
  populate_cache: false
  log_level_file: info

# Your models join the package fincrime_graph, so they are configured under its name, as the shipped ones are:
#
# models:
#   fincrime_graph:
#     monitoring:
#       velocity:
#         +enabled: false

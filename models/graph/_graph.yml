models:
  - name: nodes
    description: One row per node, of every type. Its properties are in `graph.<node_type>`.
    columns:
      - {name: node_id, description: "A stable id, derived from the node's type and key."}
      - {name: node_type, description: "The type, named as its file in models/graph/nodes/ is."}
      - {name: record_key, description: "`<source>:<its id in that source>`."}
      - {name: label, description: "What to call the node on a page."}

  - name: edges
    description: One row per edge, of every type. Its properties are in `graph.<edge_type>`.
    columns:
      - {name: edge_id, description: "A stable id, derived from the edge's type, its nodes and its edge_key."}
      - {name: edge_type, description: "The type, named as its file in models/graph/edges/ is."}
      - {name: source_node_id, description: "The node at which the edge starts."}
      - {name: target_node_id, description: "The node at which the edge ends."}

  - name: changes
    description: One row per node or edge and business date on which it changed.
    columns:
      - {name: business_date, description: "The business date that made the change."}
      - {name: element, description: "`node` or `edge`."}
      - {name: element_type, description: "The node or edge type."}
      - {name: element_id, description: "The node_id or edge_id."}
      - {name: change, description: "`insert`, `update` or `delete`. Leaving a window is a delete."}

  - name: graph_providers
    description: One row per empty node or edge provider that providers.csv declares.
    columns:
      - {name: provider, description: "Its name, such as customer_extra_edge_account."}
      - {name: element, description: "`node` or `edge`."}
      - {name: source_type, description: "The node type at which its edges start."}
      - {name: target_type, description: "The node type at which its edges end."}
      - {name: properties, description: "Its properties, as `name:type` separated by commas."}
      - {name: table_name, description: "The empty table with those columns, which providers of one seed row share."}

  - name: node_metrics
    description: One row per node, with its place in the network. See docs/reference/graph.md#metrics.
    columns:
      - {name: node_id, description: "As in `graph.nodes`."}
      - {name: node_type, description: "As in `graph.nodes`."}
      - {name: record_key, description: "As in `graph.nodes`."}
      - {name: label, description: "As in `graph.nodes`."}
      - {name: degree, description: "Its distinct neighbours."}
      - {name: in_degree, description: "Those with an edge to it."}
      - {name: out_degree, description: "Those with an edge from it."}
      - {name: pagerank, description: "Along the edges' directions, scaled so that the mean is 1."}
      - {name: component_id, description: "Its connected component, from 1 for the largest."}
      - {name: component_size, description: "The nodes in that component."}
      - {name: community_id, description: "Its Louvain community, from 1 for the largest."}
      - {name: community_size, description: "The nodes in that community."}
      - {name: computed_on, description: "The business date whose graph the metrics describe. Null for a later node."}

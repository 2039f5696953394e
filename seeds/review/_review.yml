version: 2

seeds:
  - name: approvals
    description: One row per kind of decision, with whether it takes two people.
    config: {meta: {key: [subject, action]}}
    columns:
      - name: subject
        description: "`match` for customer pairs and links, `hit` for screening hits."
        data_type: varchar
        config: {meta: {required: true, values: [match, hit]}}
      - name: action
        description: The command of `fcg review`.
        data_type: varchar
        config: {meta: {required: true, values: [approve, reject, merge, split, undo]}}
      - name: second_approver
        description: True makes the decision a proposal until another person gives the same command.
        data_type: boolean
        config: {meta: {default: false}}

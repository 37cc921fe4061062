# Synthetic items and simulated people, as ledger format 2 stored them. Never regenerated.
data_files: [items.csv]
annotation_schemes:
- name: mood
  description: The writer's mood
  labels: [positive, negative, neutral]
labeling_engine:
  sources:
  - {id: model, kind: columns, label_column: answer, confidence_column: sure}
  - {id: old, kind: columns, label_column: old, confidence_column: score}
  contracts:
  - id: gap
    kind: ppi
    label: positive
    by: system
    difference: [new, old]
    pair_by: prompt
  - id: quality
    kind: metrics
    at_least: {accuracy: 0.7}
  - id: length
    kind: regression
    label: negative
    predictors: [length, system]
    group_by: author
  budgets: {human_labels: 200}

# Synthetic items and simulated people, as ledger format 2 stored them. Never regenerated.
data_files: [items.csv]
annotation_schemes:
- name: mood
  description: The writer's mood
  labels: [positive, negative, neutral]
labeling_engine:
  sources:
  - {id: model, kind: columns, label_column: answer, confidence_column: sure}
  waves: {by: week}
  contracts:
  - {id: accuracy, kind: selective_risk, error: 0.25}
  - {id: share, kind: ppi, label: positive, by: system, group_by: author}
  budgets: {human_labels: 180}
  humans: {overlap: 0.1, overlap_k: 2}

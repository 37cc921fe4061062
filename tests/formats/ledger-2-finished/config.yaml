# Synthetic items and simulated people, as ledger format 2 stored them. Never regenerated.
data_files: [items.csv]
annotation_schemes:
- name: mood
  description: The writer's mood
  labels: [positive, negative, neutral]
- {name: stars, annotation_type: likert, size: 5}
- {name: total, annotation_type: number, min_value: 0, max_value: 100}
- name: topics
  annotation_type: multiselect
  labels: [price, speed]
labeling_engine:
  sources:
  - id: model
    kind: columns
    label_column: answer
    confidence_column: sure
    schemas: [mood]
  - id: rest
    kind: columns
    schemas: [stars, total, topics]
    label_column: {stars: stars, total: total, topics: topics}
    confidence_column: score
  contracts:
  - {id: mood, kind: selective_risk, schema: mood, scope: dataset, error: 0.1}
  - {id: stars, kind: selective_risk, schema: stars, scope: dataset, error: 0.1}
  - {id: total, kind: selective_risk, schema: total, scope: dataset, error: 0.1, tolerance: 0.02}
  - {id: topics, kind: selective_risk, schema: topics, scope: dataset, error: 0.1}

annotation_schemes:
- annotation_type: number
  description: Total?
  max_value: 100000
  min_value: 0
  name: mood
data_files:
- items.csv
labeling_engine:
  budgets:
    human_labels: 200
  contracts:
  - error: 0.1
    id: accuracy
    kind: selective_risk
    schema: mood
  seed: 1
  sources:
  - confidence_column: sure
    id: model
    kind: columns
    label_column: answer

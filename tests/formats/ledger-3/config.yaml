annotation_schemes:
- annotation_type: radio
  description: Mood?
  labels:
  - good
  - bad
  name: mood
data_files:
- items.csv
labeling_engine:
  budgets:
    human_labels: 400
  contracts:
  - error: 0.15
    id: accuracy
    kind: selective_risk
    schema: mood
    source: model
  - error: 0.1
    id: whole
    kind: selective_risk
    schema: mood
    scope: dataset
    source: model
  - by: team
    id: share
    kind: ppi
    schema: mood
  - at_least:
      accuracy: 0.7
    id: quality
    kind: metrics
  seed: 1
  sources:
  - confidence_column: sure
    id: model
    kind: columns
    label_column: answer
  - function: lengths.py:answer
    id: lengths
    kind: python

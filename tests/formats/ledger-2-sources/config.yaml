# Synthetic items and simulated people, as ledger format 2 stored them. Never regenerated.
data_files: [items.csv]
annotation_schemes:
- name: mood
  description: The writer's mood
  labels: [positive, negative, neutral]
labeling_engine:
  sources:
  - id: llm
    kind: llm
    model: mock
    base_url: ${FORMAT_TEST_URL}
    price: {input: 1, output: 2}
  - {id: model, kind: columns, label_column: answer, confidence_column: sure}
  - {id: file, kind: static, predictions_file: predictions.csv}
  - {id: code, kind: python, function: 'rule.py:answer'}
  - {id: plugin, kind: plugin, name: stored_rule}
  - id: jury
    kind: jury
    members: [llm, file, code]
  contracts:
  - {id: accuracy, kind: selective_risk, error: 0.2}
  budgets: {human_labels: 90}

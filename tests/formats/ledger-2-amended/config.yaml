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
  contracts:
  - {id: accuracy, kind: selective_risk, error: 0.15}
  - {id: share, kind: ppi, label: negative, at_most: 0.6}
  budgets: {human_labels: 150}
  humans: {audit_rate: 0.2}

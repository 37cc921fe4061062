"""Random synthetic items and configs, of every kind of schema and contract."""

from random import Random

SCHEMAS = {
    "grade": {"annotation_type": "radio", "labels": ["pass", "fail"]},
    "team": {"annotation_type": "radio", "labels": ["billing", "delivery", "product"]},
    "stars": {"annotation_type": "likert", "labels": ["1", "2", "3", "4", "5"]},
    "hours": {"annotation_type": "number", "min_value": 0, "max_value": 10},
    "topics": {"annotation_type": "multiselect", "labels": ["price", "size"]},
}
VALUES = {name: schema.get("labels") for name, schema in SCHEMAS.items()} | {
    "hours": ["0", "2.5", "4", "7", "10"],
    "topics": ["price", "size", "price; size", "none"],
}
KINDS = ["selective_risk"] * 3 + ["ppi"] * 3 + ["metrics", "regression", "cmle", "alt_test", "distributional"]


def truth(item: str, schema: str) -> str:
    return Random(f"{item} {schema}").choice(VALUES[schema])


def draw_item(rng: Random, number: int, week: int) -> dict:
    """Two systems answer each question, and a few texts are repeated."""
    item = {
        "id": f"r{number}",
        "text": "The same again." if rng.random() < 0.04 else f"Reply {number}.",
        "system": ["old", "new"][number % 2],
        "question": f"q{number // 2}",
        "length": rng.randint(1, 50),
        "week": f"week {week}",
    }
    for source, slips in {"large": 0.1, "small": 0.5}.items():
        item[f"{source}_sure"] = sure = round(rng.uniform(0.5, 1), 3)
        for schema, values in VALUES.items():
            wrong = rng.random() < slips * 4 * (1 - sure)
            item[f"{source}_{schema}"] = rng.choice(values) if wrong else truth(item["id"], schema)
    return item


def some(rng: Random, *options: dict) -> dict:
    """The keys of about one in three of the options."""
    return {key: value for option in options if rng.random() < 0.3 for key, value in option.items()}


def draw_contract(rng: Random, schemas: list[str], name: str) -> dict:
    kind, schema = rng.choice(KINDS), rng.choice(schemas)
    label = {} if schema in ("hours", "topics") else {"label": VALUES[schema][0]}
    gate = rng.choice([{"at_most": 0.8}, {"at_least": 0.1}, {"max_width": 0.4}])
    match kind:
        case "selective_risk":
            style = [{}, {}, {"scope": "dataset"}, {"scope": "dataset"}, {"method": "fixed"}, {"per_class": True}]
            keys = {"error": rng.choice([0.05, 0.15, 0.3]), **rng.choice(style)}
            keys |= some(rng, {"source": "large"}, rng.choice([{"learn": False}, {"calibrate": True}]))
        case "ppi":
            compared = {"by": "system", "difference": ["new", "old"], **label}
            groups = [{}, {"by": "system"}, compared, compared | {"pair_by": "question"}]
            keys = rng.choice(groups) | some(rng, label | gate, {"group_by": "question"}, {"tier": "large"})
            keys |= some(rng, rng.choice([{"exact": True}, {"method": "ppi++"}]))
        case "metrics":
            keys = some(rng, {"at_least": {"accuracy": 0.6}}, {"source": "large"})
        case "regression":
            keys = {"predictors": rng.choice([["system"], ["length", "system"]]), **label}
            keys |= some(rng, {"family": "logistic"}, {"group_by": "question"})
        case "cmle":
            bounds = {"tpr": [0.7, 1], "fpr": [0, 0.2], "assume": "judge_within_bounds"}
            keys = {"tier": "large", **label} | some(rng, bounds, gate)
        case "alt_test":
            keys = {"min_items_per_annotator": 10, "epsilon": 0.2} | some(rng, {"items": 20}, {"source": "large"})
        case _:
            keys = {"votes": rng.choice([2, 3])} | some(rng, {"items": 20}, {"max_distance": 0.5})
    return {"id": name, "kind": kind, "schema": schema, **keys, **some(rng, {"confidence": 0.8}, {"tests": 2})}


def draw_config(rng: Random) -> dict:
    schemas = rng.sample(list(SCHEMAS), rng.choice([1, 1, 2]))
    sources = [
        {
            "id": source,
            "kind": "columns",
            "label_column": {schema: f"{source}_{schema}" for schema in schemas},
            "confidence_column": dict.fromkeys(schemas, f"{source}_sure"),
        }
        for source in ["large", "small"][: rng.choice([1, 1, 2])]
    ]
    engine = {
        "seed": rng.randrange(1000),
        "sources": sources,
        "contracts": [draw_contract(rng, schemas, f"claim{number}") for number in range(rng.choice([2, 3]))],
        "humans": some(rng, {"overlap": 0.3, "overlap_k": 2}, {"dev_fraction": 0.2}, {"truth": "dawid_skene"}),
        "budgets": rng.choice([{}, {"human_labels": 40}, {"human_labels": 120}, {"human_labels": 300}]),
    }
    return {
        "annotation_task_name": "Synthetic replies",
        "data_files": ["items.jsonl"],
        "annotation_schemes": [{"name": name, "description": f"Which {name}?", **SCHEMAS[name]} for name in schemas],
        "labeling_engine": engine | ({"waves": {"by": "week"}} if rng.random() < 0.15 else {}),
    }

"""Prints the feed's schema as TypeScript declarations, for `make lint` to check the page with."""

import json
from pathlib import Path

SCHEMA = Path(__file__).parents[2] / "docs/feed.schema.json"
SIMPLE = {
    "string": "string",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "null": "null",
}


def type_of(node, *, whole=True):
    if "$ref" in node:
        return node["$ref"].rpartition("/")[2]
    if "anyOf" in node:
        return " | ".join(type_of(each) for each in node["anyOf"])
    if "enum" in node or "const" in node:
        return " | ".join(map(json.dumps, node.get("enum") or [node["const"]]))
    if "prefixItems" in node:
        return f"[{', '.join(map(type_of, node['prefixItems']))}]"
    if node.get("type") == "array":
        return f"({type_of(node['items'])})[]"
    if "properties" in node:
        needed = node["properties"] if whole else node.get("required", ())
        fields = node["properties"].items()
        return (
            "{" + "; ".join(f"{k}{'?' * (k not in needed)}: {type_of(v)}" for k, v in fields) + "}"
        )
    if node.get("type") == "object":
        values = node.get("additionalProperties")
        return (
            f"globalThis.Record<string, {type_of(values) if isinstance(values, dict) else 'any'}>"
        )
    return SIMPLE.get(node.get("type"), "any")


def main():
    document = json.loads(SCHEMA.read_text())
    operations = document["x-operations"]
    # A reply has every field. What a client sends may leave out those that have defaults.
    sent = {"Preferences", *(type_of(each["args"]) for each in operations.values())}
    print("declare namespace Feed {")
    for name, node in document["$defs"].items():
        print(f"  type {name} = {type_of(node, whole=name not in sent)};")
    print("  interface Operations {")
    for op, parts in operations.items():
        print(
            f'    "{op}": {{args: {type_of(parts["args"])}; result: {type_of(parts["result"])}}};'
        )
    print("  }\n}")


if __name__ == "__main__":
    main()

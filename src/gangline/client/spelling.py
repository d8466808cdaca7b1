"""Finding misspelt fields, which in an opaque pod template the server would find only in the pods."""

from gangline.install import schema_of
from gangline.model.definition import Definition
from gangline.model.errors import Invalid, suggestion
from gangline.model.objects import Manifest

_TYPES = {
    "object": dict,
    "array": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": int | float,
}


def check_spelling(manifest: Manifest, definition: Definition, built_in: Manifest) -> None:
    """`built_in` holds the server's own schemas, by name."""
    fields = {name: schema_of(each) for name, each in definition.fields.items() if name != "status"}
    common = {
        "apiVersion": {},
        "kind": {},
        "status": {},
        "metadata": {"title": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"},
    }
    _check(manifest, {"properties": {**fields, **common}}, built_in, "")


def _check(value: object, schema: Manifest, built_in: Manifest, path: str) -> None:
    reference = schema.get("allOf", [schema])[0].get("$ref") or schema.get("title", "")
    schema = built_in.get(reference.rpartition("/")[2], schema)
    if (wanted := schema.get("type")) and not isinstance(value, _TYPES[wanted]):
        hint = "; put it in quotes" if wanted == "string" and not isinstance(value, dict | list) else ""
        raise Invalid(path, f"expected {wanted}, got {str(value)[:40]}{hint}")
    if isinstance(value, str) and value not in schema.get("enum", [value]):
        raise Invalid(path, f"{value!r} is not one of {', '.join(schema['enum'])}")
    if isinstance(value, list):
        for index, item in enumerate(value):
            _check(item, schema.get("items", {}), built_in, f"{path}[{index}]")
    if isinstance(value, dict):
        known = schema.get("properties")
        for key, item in value.items():
            inner = f"{path}.{key}".lstrip(".")
            if known is not None and key not in known:
                raise Invalid(inner, f"unknown field{suggestion(key, known)}")
            _check(item, known[key] if known else schema.get("additionalProperties", {}), built_in, inner)

"""Label files with a syntax of their own: JSON and TensorFlow's label maps, and those that are refused by name."""

import json
import re

from armnnpy.errors import InvalidArgumentError

_REWRITE = "Save the names one on each line, in the order of their classes."
_ITEM = re.compile(r"""\s*item\s*:?\s*\{((?:"[^"\n]*"|'[^'\n]*'|[^{}"'])*)\}""")
_FIELD = re.compile(r"""(\w+)\s*:\s*(?:"([^"\n]*)"|'([^'\n]*)'|(\d+))""")


def read_label_map(text: str, name: object) -> dict[int, str] | None:
    """The names by index, if the text is in one of these formats. None if it is a list or a table."""
    suffix, body = str(name).lower().rpartition(".")[2], re.sub(r"(?m)^[ \t]*#.*", "", text).strip()
    is_bracketed = body.endswith(("]", "}")) and re.match(r"\[\s*'|\{\s*['0-9]|\[\s*\{", body)
    if suffix == "json" or is_bracketed or re.match(r'[\[{]\s*"', body):
        return _json_labels(text, name)
    if suffix in ("pbtxt", "prototxt") or re.match(r"item\s*:?\s*\{", body):
        return _pbtxt_labels(body, name)
    is_yaml = re.search(r"(?m)^(names|labels|classes):\s*(\[|\n\s*(- |\d+:))", body) or re.match(
        r"---\s|- .*\s+- ", body
    )
    if suffix in ("yaml", "yml") or is_yaml:
        raise InvalidArgumentError(f"{name} is YAML, which armnnpy does not read. {_REWRITE}")
    if re.match(r"(?i)<(\?xml|!doctype|html)", body):
        raise InvalidArgumentError(f"{name} is XML or a web page, not a list of labels. {_REWRITE}")
    return None


def _json_labels(text: str, name: object) -> dict[int, str]:
    """A list of names, an object from index to name or from name to index, or a Hugging Face configuration."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{name} is not valid JSON: {error}. Correct it.") from None
    if isinstance(document, dict) and isinstance(document.get("id2label"), dict):
        document = document["id2label"]
    pairs = list(document.items()) if isinstance(document, dict) else []
    if isinstance(document, list):
        pairs = list(enumerate(document))
    elif all(isinstance(value, int) for _, value in pairs):
        pairs = [(index, label) for label, index in pairs]
    # Keras' class index gives each class as [id, name].
    named = {str(index): label[-1] if label and isinstance(label, list) else label for index, label in pairs}
    is_valid = all(re.fullmatch("[0-9]{1,6}", index) and isinstance(label, str | int) for index, label in named.items())
    if not named or not is_valid or len(named) != len(pairs):
        raise InvalidArgumentError(
            f'{name} is not like ["cat", "dog"] or {{"0": "cat", "1": "dog"}}, and has no id2label. Rewrite it so.'
        )
    return {int(index): str(label) for index, label in named.items()}


def _pbtxt_labels(text: str, name: object) -> dict[int, str]:
    """The object detection API's label map: `item { id: 1 name: "cat" }`, with a `display_name` if there is one."""
    by_index, position = {}, 0
    while item := _ITEM.match(text, position):
        fields = {field: "".join(values) for field, *values in _FIELD.findall(item[1])}
        index, label = fields.get("id", ""), fields.get("display_name") or fields.get("name")
        if not re.fullmatch("[0-9]{1,6}", index) or not label or "\\" in label or int(index) in by_index:
            break
        by_index[int(index)], position = label, item.end()
    if not by_index or position < len(text):
        raise InvalidArgumentError(
            f"{name} is a .pbtxt label map whose items are not each just a name and its own id. {_REWRITE}"
        )
    return by_index

"""Reads YAML recipes, lays overrides over them and checks the result against a schema."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError, create_model

from uavlit.config.parts import BUILT_IN, OWN, is_spec, located
from uavlit.errors import UserError, suggestion
from uavlit.io.text import read_text

MAX_YAML_BYTES = 2**20
MAX_YAML_NODES = 200_000
BUDGET_KEYS = ("max_epochs", "max_steps", "max_time")

Recipe = str | Path | Mapping[str, Any]
Recipes = Recipe | Sequence[Recipe]


Schema = TypeVar("Schema", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """YAML without two surprises: 10:00:00:00 is a duration, not a number in base 60, and no key comes twice."""

    def integer_or_duration(self, node: yaml.ScalarNode) -> int | str:
        return node.value if ":" in node.value else self.construct_yaml_int(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.integer_or_duration)


def parse_yaml(text: str, origin: object, *, as_text: bool = False) -> Any:
    """With `as_text` every value stays a string, so that a class called "no" or "007" keeps its name."""
    try:
        content = yaml.load(text, yaml.BaseLoader if as_text else _Loader)
        _refuse_endless(content, origin)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: this is not valid YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{origin}: this is not valid YAML ({str(error).splitlines()[0]}).") from None
    return content


def _refuse_endless(content: Any, origin: object) -> None:
    """Aliases let a small file stand for a huge or circular one."""
    waiting = [content]
    for _ in range(MAX_YAML_NODES):
        if not waiting:
            return
        if isinstance(node := waiting.pop(), dict | list):
            waiting += node.values() if isinstance(node, dict) else node
    raise UserError(f"{origin} expands to more than {MAX_YAML_NODES:,} values, the limit for a YAML file.")


def read_yaml(path: Path, *, as_text: bool = False) -> dict[Any, Any]:
    content = parse_yaml(read_text(path, MAX_YAML_BYTES), path, as_text=as_text)
    if not isinstance(content, dict | None):
        raise UserError(f"{path} must hold 'key: value' lines.")
    return content or {}


def to_yaml(settings: BaseModel) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def find_recipe(name: str | Path) -> Path:
    """The file at that path, or else the shipped recipe of that name."""
    if Path(name).is_file():
        return Path(name)
    folders = {kind: Path(str(resources.files(f"uavlit.{kind}"))) for kind in ("conf", "sweeps")}
    shipped = {
        f"{kind}/{path.relative_to(folder).as_posix()}": path
        for kind, folder in folders.items()
        for path in folder.rglob("*.yaml")
    }
    wanted = Path(name).as_posix()
    if wanted in shipped:
        return shipped[wanted]
    raise UserError(f"There is no file or shipped recipe called {name}. {suggestion(wanted, shipped)}")


def changed(settings: Schema, *updates: Mapping[str, Any]) -> Schema:
    """A checked copy with some keys, which may be dotted, set anew."""
    return load(type(settings), [settings.model_dump(mode="json"), *updates])


def nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """{"a.b": 1} as {"a": {"b": 1}}."""
    result: dict[str, Any] = {}
    for key, value in settings.items():
        for part in reversed(str(key).split(".")):
            value = {part: value}
        result = merged(result, value)
    return result


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """{"a": {"b": 1}} as ("a.b", 1). A part with a class_path stays whole."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and value and not is_spec(value):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def merged(base: Mapping[str, Any], update: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key and everything else is replaced."""
    result = dict(base)
    if is_spec(base) and update.get("class_path", base["class_path"]) != base["class_path"]:
        result = {key: value for key, value in base.items() if key not in ("init_args", "folder")}  # the old class's
    for key, value in update.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both_mappings else value
    return result


def listed(recipes: Recipes) -> Sequence[Recipe]:
    return [recipes] if isinstance(recipes, str | Path | Mapping) else recipes


def load(schema: type[Schema], recipes: Recipes = (), overrides: Mapping[str, Any] | None = None) -> Schema:
    """Later recipes win over earlier ones, and overrides (keys may be dotted) over all of them."""
    layers = [layer for recipe in [*listed(recipes), overrides or {}] for layer in _layers(recipe)]
    settings: dict[str, Any] = {}
    for _, layer in layers:
        # A heading with nothing under it, as when all its keys are commented out, changes nothing.
        filled = {key: value for key, value in layer.items() if value is not None or not _is_section(schema, key)}
        settings = merged(_without_replaced_budget(settings, filled), filled)
    try:
        return schema.model_validate(settings)
    except ValidationError as error:
        raise UserError(_explained(error, schema, layers)) from None


def load_section(schema: type[Schema], name: str, keys: Mapping[str, Any] | None) -> Schema:
    """One section of a recipe on its own. An error names the key as a recipe has it."""
    holder = create_model("Recipe", **{name: (schema, ...)})  # type: ignore[call-overload]
    return getattr(load(holder, {name: nested(keys or {})}), name)


def _layers(recipe: Recipe, descendants: tuple[Path, ...] = ()) -> list[tuple[str, dict[str, Any]]]:
    """A recipe's settings with their origin, after those of the recipe that it `extends`."""
    if isinstance(recipe, Mapping):
        settings = located(nested(recipe), Path.cwd())
        return [*(_layers(settings.pop("extends")) if "extends" in settings else []), ("", settings)]
    path = find_recipe(recipe).resolve()
    if path in descendants:
        raise UserError(f"{recipe} extends itself.")
    settings = located(located(nested(read_yaml(path)), path.parent), Path.cwd())
    if (parent := settings.pop("extends", None)) is None:
        return [(str(recipe), settings)]
    beside = path.parent / str(parent)
    return [*_layers(beside if beside.is_file() else str(parent), (*descendants, path)), (str(recipe), settings)]


def _is_section(schema: type[BaseModel], key: str) -> bool:
    annotation = schema.model_fields[key].annotation if key in schema.model_fields else None
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _without_replaced_budget(settings: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """A budget in time replaces an earlier recipe's budget in epochs, and so on."""
    old, new = settings.get("trainer"), layer.get("trainer")
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return settings
    budget = {key: new[key] for key in BUDGET_KEYS if new.get(key) is not None}
    if not budget:
        return settings
    settings = settings | {"trainer": {key: value for key, value in old.items() if key not in BUDGET_KEYS}}
    stage = settings["pretrain"].get("trainer") if isinstance(settings.get("pretrain"), Mapping) else None
    if isinstance(stage, Mapping) and not _sets_budget(layer.get("pretrain")):
        # A run that is cut short is not kept waiting by its pre-training, which ends at the first of its limits.
        limits = {
            key: value
            for key, value in budget.items()
            if _is_less(value, old.get(key)) and _is_less(value, stage.get(key))
        }
        settings = merged(settings, {"pretrain": {"trainer": limits}})
    return settings


def _sets_budget(settings: Any) -> bool:
    return isinstance(settings, Mapping) and any(key in BUDGET_KEYS for key in settings.get("trainer") or ())


def _is_less(limit: Any, other: Any) -> bool:
    """Than another limit, or than none."""
    if isinstance(limit, int) and isinstance(other, int):
        return 0 <= limit < other
    return other is None and limit != -1


def _explained(error: ValidationError, schema: type[BaseModel], layers: list[tuple[str, dict[str, Any]]]) -> str:
    problem = error.errors()[0]
    location = [str(part) for part in problem["loc"] if part not in (BUILT_IN, OWN)]
    parts = list(location)
    given = [(origin, f"{key}.") for origin, layer in layers for key, _ in flattened(layer)]
    # A location ends in list positions and type names, which the user never wrote.
    while (
        len(parts) > 1
        and problem["type"] != "missing"
        and not any(k.startswith(".".join(parts) + ".") for _, k in given)
    ):
        parts.pop()
    key = ".".join(parts)
    origins = [origin for origin, written in given if written.startswith(f"{key}.")]
    where = f"{origins[-1]}: " if origins and origins[-1] else ""
    if problem["type"] == "extra_forbidden":
        *place, name = location
        advice = "A list is given whole, as in [{a: 1}]." if "[" in name else suggestion(name, _keys_at(schema, place))
        return f"{where}unknown key '{'.'.join([*place, name])}'. {advice}"
    if problem["type"] == "value_error":
        return f"{where}{key}{': ' if key else ''}{problem['ctx']['error']}"
    if problem["type"] == "missing":
        return f"{where}{key} must be set."
    advice = "it must hold further keys" if problem["type"] == "model_type" else problem["msg"].lower()
    return f"{where}{key} cannot be {problem['input']!r}: {advice}."


def _keys_at(annotation: Any, parts: Sequence[str]) -> list[str]:
    """The keys allowed at a place in a schema."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        while parts and parts[0] not in fields:  # the user's own name for an entry, or a position in a list
            parts = parts[1:]
        return _keys_at(fields[parts[0]].annotation, parts[1:]) if parts else list(fields)
    return [key for inner in get_args(annotation) for key in _keys_at(inner, parts)]

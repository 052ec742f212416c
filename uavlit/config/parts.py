"""Parts that a recipe names by `class_path`. That runs their code, and is the one way in which a recipe can."""

import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from uavlit.config.section import Section
from uavlit.errors import UserError

BUILT_IN, OWN = "<built-in>", "<own>"  # they stand in the location of an error, and are no keys

_imported_from: dict[str, Path] = {}  # the folder of each module that was found beside a recipe


class ClassSpec(Section):
    class_path: str
    init_args: dict[str, Any] = Field(default_factory=dict)
    folder: str | None = None  # where its module was found, if it is not installed

    def create(self, interface: type | None = None, /, **offered: Any) -> Any:
        """Its constructor gets `init_args`, and those of the offered arguments that it names."""
        constructor = self.imported()
        try:
            wanted = inspect.signature(constructor).parameters if offered else {}
            part = constructor(**{name: value for name, value in offered.items() if name in wanted} | self.init_args)
        except (TypeError, ValueError) as error:
            also = f" Beside its init_args, it can ask for: {', '.join(offered)}." if offered else ""
            raise UserError(f"Cannot make {self.class_path}: {error}.{also}") from error
        if interface and (missing := [name for name in _members(interface) if not _has(part, name)]):
            raise UserError(
                f"{self.class_path} cannot serve as {interface.__name__}: it lacks {', '.join(missing)}. "
                "docs/extending.md has the interfaces."
            )
        return part

    def imported(self) -> Callable[..., Any]:
        module, _, name = self.class_path.rpartition(".")
        places = [Path(self.folder)] if self.folder else []
        try:
            with _searching(module.partition(".")[0], places):
                return getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise UserError(
                f"Cannot import {self.class_path}: {error}. A class_path is MODULE.CLASS, and the module is installed, "
                "lies beside the recipe, or lies in the current folder."
            ) from error


class Replaceable(Section):
    """Settings of a built-in part, beside which a `class_path` may name another."""

    class_path: str | None = None
    init_args: dict[str, Any] = Field(default_factory=dict)
    folder: str | None = None

    @property
    def own_part(self) -> ClassSpec | None:
        if self.class_path is None:
            return None
        return ClassSpec(class_path=self.class_path, init_args=self.init_args, folder=self.folder)


# For a key that takes a built-in part's name or a class_path: Annotated[Annotated[NAMES, BuiltIn] | OwnPart, ByForm]
BuiltIn = Tag(BUILT_IN)
OwnPart = Annotated[ClassSpec, Tag(OWN)]
ByForm = Discriminator(lambda value: OWN if isinstance(value, Mapping | ClassSpec) else BUILT_IN)


def name_of_part(part: object) -> str:
    return part.class_path if isinstance(part, ClassSpec) else str(part)


def spec_of(built_in: type, **init_args: Any) -> ClassSpec:
    """Built-in parts come in by the same door as a user's."""
    return ClassSpec(class_path=f"{built_in.__module__}.{built_in.__name__}", init_args=init_args)


def is_spec(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("class_path"), str)


def with_specs_changed(settings: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """A copy of nested settings in which each mapping that has a class_path has gone through `change`."""
    if isinstance(settings, list | tuple):
        return [with_specs_changed(inner, change) for inner in settings]
    if not isinstance(settings, Mapping):
        return settings
    copy = {key: with_specs_changed(inner, change) for key, inner in settings.items()}
    return change(copy) if is_spec(copy) else copy


def located(settings: Any, folder: Path) -> Any:
    """Notes this folder in each part whose module lies there, so that workers and later runs find it too."""

    def note(spec: dict[str, Any]) -> dict[str, Any]:
        is_here = not spec.get("folder") and _holds(folder, spec["class_path"].partition(".")[0])
        return spec | {"folder": str(folder)} if is_here else spec

    return with_specs_changed(settings, note)


def module_folders(settings: Any) -> list[str]:
    """Those in which the parts' modules were found."""
    folders: list[str] = []

    def note(spec: dict[str, Any]) -> dict[str, Any]:
        folders.extend(filter(None, [spec.get("folder")]))
        return spec

    with_specs_changed(settings, note)
    return folders


def permitted(settings: Any, allow: Collection[str], origin: object) -> Any:
    """Settings from a checkpoint, which may name only our own parts and those that the user allows."""

    def check(spec: dict[str, Any]) -> dict[str, Any]:
        name = spec["class_path"]
        if name not in ([allow] if isinstance(allow, str) else allow) and not _is_ours(name):
            raise UserError(
                f"{origin} has a part of its author's own, {name}, and making that would run its code. If you trust "
                f"it, pass --allow {name} (in Python, allow=['{name}'])."
            )
        # The user's own module of that name comes before any folder that the file points to.
        module = name.partition(".")[0]
        is_at_hand = module in sys.modules or _holds(Path.cwd(), module) or find_spec(module) is not None
        return spec | {"folder": None} if is_at_hand else spec

    return with_specs_changed(settings, check)


def _is_ours(class_path: str) -> bool:
    module, _, name = class_path.rpartition(".")
    if module == "albumentations":
        return name[:1].isupper()
    families = tuple(f"uavlit.models.{family}." for family in ("backbones", "necks", "heads", "losses"))
    return module.startswith(families) and name.endswith(("Backbone", "Neck", "Head", "Loss"))


def _holds(folder: Path, module: str) -> bool:
    return module.isidentifier() and ((folder / f"{module}.py").is_file() or any((folder / module).glob("*.py")))


@contextmanager
def _searching(module: str, places: list[Path]) -> Iterator[None]:
    """Lets Python find a module in the first of these folders that has it, or else in the current one."""
    folder = next((place for place in [*places, Path.cwd()] if _holds(place, module)), None)
    if folder is None:
        yield
        return
    if _imported_from.get(module, folder) != folder:  # another recipe's module of the same name
        for name in [name for name in sys.modules if name.partition(".")[0] == module]:
            del sys.modules[name]
    if module not in sys.modules:
        _imported_from[module] = folder
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _members(interface: type) -> list[str]:
    methods = [name for name, member in vars(interface).items() if inspect.isfunction(member) and name != "__init__"]
    own = [name for name in methods if not name.startswith("_") or name in ("__call__", "__len__")]
    return [*inspect.get_annotations(interface), *own]


def _has(part: object, name: str) -> bool:
    """Every torch module has a `forward`, which only raises unless it is overridden."""
    return hasattr(part, name) and "unimplemented" not in getattr(getattr(part, name), "__name__", "")

"""Find a recipe's file, and read it."""

import re
import tomllib
from pathlib import Path

from pydantic import ValidationError

from polykaryon.errors import RecipeError
from polykaryon.training.recipe import Recipe

SHIPPED_RECIPES = Path(__file__).parent / "recipes"
_MAX_BYTES = 1_000_000


def find_recipe(name: Path) -> Path:
    """Return the file, or else the shipped recipe of that name. Raises RecipeError."""
    shipped = {path.stem: path for path in sorted(SHIPPED_RECIPES.glob("*.toml"))}
    if name.is_file():
        return name
    if str(name) not in shipped:
        raise RecipeError(f"{name} is neither a file nor a shipped recipe ({', '.join(shipped)})")
    return shipped[str(name)]


def data_root(recipe: Path, given: Path | None) -> Path:
    """Return the folder that a recipe's paths start from. Raises RecipeError."""
    if not given and recipe.parent == SHIPPED_RECIPES:
        raise RecipeError(f"the recipe {recipe.stem} needs --data, the folder of the public data sets")
    return given or recipe.parent


def load_recipe(path: Path) -> Recipe:
    """Raises RecipeError, which names the key at fault."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"a recipe may have {_MAX_BYTES:,} bytes at most")
        return Recipe.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        # A misspelt key explains the missing one that it causes.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        keys = [f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in first["loc"]]
        place = "".join(key for key in keys if re.fullmatch(r"\[\d+]|\.\w+", key)).lstrip(".")
        problem = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        parts = (str(path), place, problem.removeprefix("Value error, "))
        raise RecipeError(": ".join(filter(None, parts))) from error
    except (OSError, ValueError, RecursionError) as error:
        raise RecipeError(f"{path}: {getattr(error, 'strerror', None) or error}") from error

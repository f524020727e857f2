"""Write the API reference from the signatures and docstrings."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import fastcv

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Splitters": ["splitters"],
    "Evaluation": ["validation", "permutation"],
    "Searches": ["search"],
    "Assessment": ["assessment"],
    "Routes and settings": ["engine", "config", "warm_up"],
}
OPENING = """# API reference

`python docs/make_api.py` writes this page from the docstrings, where `help` also shows examples.
These are scikit-learn's own: {}.
"""


def page():
    left = {name: getattr(fastcv, name) for name in fastcv.__all__}
    borrowed = [name for name in fastcv.__all__ if left[name].__module__ != "fastcv"]
    blocks = [OPENING.format(", ".join(f"`{name}`" for name in borrowed)).rstrip()]
    for title, parts in SECTIONS.items():
        modules = [import_module(f"fastcv.{part}") for part in parts]
        names = [own for own in left if any(hasattr(module, own) for module in modules)]
        blocks.append(f"## {title}")
        for name in sorted(set(names) - set(borrowed), key=lambda own: (own[0].isupper(), own)):
            blocks += entry(name, left.pop(name))
    assert [*left] == borrowed
    return "\n\n".join(blocks) + "\n"


def entry(name, thing):
    yield f"### `{name}`"
    if not hasattr(thing, "__dataclass_fields__") and name != "Reports":
        yield f"```\n{name}{signature(thing)}\n```"
    yield from prose(thing.__doc__)
    for key, member in members(thing).items():
        yield f"#### `{name}.{key}{signature(member) if inspect.isfunction(member) else ''}`"
        yield from prose(member.__doc__)


def members(kind):
    """The documented methods and properties that fastcv adds to those of scikit-learn."""
    own, inherited = {}, {"split", "get_n_splits"}
    for base in reversed(getattr(kind, "__mro__", ())):
        if base.__module__.startswith("fastcv"):
            own |= {key: member for key, member in vars(base).items() if hasattr(member, "__get__")}
        else:
            inherited |= vars(base).keys()
    public = (key for key in own if key[0] != "_" and not key.endswith("_request"))
    return {key: own[key] for key in public if key not in inherited and own[key].__doc__}


def signature(thing):
    parameters = inspect.signature(thing).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    return " ".join(str(inspect.Signature(bare)).split())


def prose(docstring):
    """A NumPy-style docstring as blocks of Markdown, less its examples."""
    text = re.sub(r"(?m)^>>> .*\n?(.+\n?)*", "", inspect.cleandoc(docstring))
    opening, *sections = re.split(r"(?m)^(.+)\n-{3,}$", text)
    yield re.sub(r"\n{3,}", "\n\n", opening.strip())
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title != "Examples":
            yield f"{title}:"
            yield "\n".join(map(item, re.split(r"\n+(?=\S)", body.strip())))


def item(text):
    head, _, rest = text.partition("\n")
    names, _, kind = head.partition(" : ")
    said = " ".join(rest.split())
    return f"- **{names}**{f' (`{kind}`)' * bool(kind)}{f': {said}' * bool(said)}"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

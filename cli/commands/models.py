"""`tagstream models`"""

import inspect
import textwrap
from dataclasses import dataclass

import click

from tagstream.cli.flags import Printing, takes
from tagstream.cli.printing import notice, print_json, print_table
from tagstream.posts.errors import InputError
from tagstream.posts.options import NAME, option


@dataclass(frozen=True)
class Listing(Printing):
    name: str | None = option(None, NAME, "The model to explain.")


@takes(Listing, arguments=["name"])
def command(listing: Listing) -> None:
    """List the recommenders with their parameters' defaults, or explain the one called NAME."""
    from tagstream.models import registry

    name, classes = listing.name, {}
    for listed in [name] if name else registry.known_names():
        try:
            classes[listed] = registry.find_class(listed)
        except InputError as error:
            if name:
                raise
            notice(str(error))

    defaults = {listed: registry.parameters_of(cls) for listed, cls in classes.items()}
    if listing.as_json:
        print_json(defaults)
    elif name:
        click.echo(f"{name}  {_settings(defaults[name])}\n\n{inspect.getdoc(classes[name]) or ''}")
    else:
        rows = []
        for listed, cls in classes.items():
            rows.append([listed, (inspect.getdoc(cls) or "").partition("\n")[0]])
            rows += [["", f"  {line}"] for line in textwrap.wrap(_settings(defaults[listed]), 86)]
        print_table(["Model", "What it recommends, and its parameters"], rows, text_columns=2)


def _settings(defaults: dict[str, object]) -> str:
    return ", ".join(f"{key}={str(value).lower()}" for key, value in defaults.items())

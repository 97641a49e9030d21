"""Prints tables of figures, for people or as JSON."""

import json

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")


def print_tables(tables: dict[str, dict[str, dict[str, float]]], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(tables))
        return
    import pandas as pd

    for title, table in tables.items():
        cells = {row: {k: _text(v) for k, v in figures.items()} for row, figures in table.items()}
        frame = pd.DataFrame(list(cells.values()), list(cells)).rename_axis(columns=title)
        click.echo(frame.fillna("-").to_string() + "\n")


def _text(figure: float) -> str:
    return str(figure) if isinstance(figure, int) else f"{figure:.3f}"

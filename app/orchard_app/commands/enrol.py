"""`orchard enrol`: MQTT credentials for a node."""

from pathlib import Path

import click

from orchard_app.commands.options import directory_option
from orchard_core.files import PRIVATE, write_durably
from orchard_core.wire import DEFAULT_SITE
from orchard_ingest.access.credentials import Credentials, environment_lines, node_username


@click.command()
@click.argument("nodes", metavar="[NODE]...", nargs=-1)
@directory_option
@click.option("--site", default=DEFAULT_SITE, show_default=True, help="Or write SITE/NODE.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write SITE/NODE.env for each node into this folder, instead of printing.",
)
@click.option("--replace", is_flag=True, help="Give an enrolled node a new password.")
@click.option("--revoke", is_flag=True, help="Lock these nodes out. Their readings stay.")
@click.option("--list", "listing", is_flag=True, help="Print the enrolled nodes.")
@click.option("--server", is_flag=True, help="Make the server's own login for Mosquitto.")
def command(
    nodes: tuple[str, ...],
    directory: Path,
    site: str,
    output: Path | None,
    replace: bool,
    revoke: bool,
    listing: bool,
    server: bool,
) -> None:
    """Give a node credentials that can write only its own topics.

    Prints them once, as lines for the node's environment; only a hash is kept. They hold at
    once on the embedded broker, and on a Mosquitto that infra/mosquitto/run.sh started.
    """
    if bool(nodes) + listing + server != 1 or (revoke and not nodes):
        raise click.UsageError("Give either the names of nodes, or --list, or --server.")
    credentials = Credentials(directory)
    usernames = [_username(site, node) for node in nodes]
    if listing:
        click.echo("".join(f"{name}\n" for name in credentials.nodes()), nl=False)
    elif server:
        credentials.enrol_server(replace=replace)
        click.echo(f"The server's login is in {credentials.server_login_file}.", err=True)
    elif revoke:
        credentials.revoke(usernames)
        click.echo(f"Revoked {', '.join(usernames)}.", err=True)
    else:
        _enrol(credentials, usernames, output, replace)


def _username(site: str, name: str) -> str:
    own_site, slash, node = name.rpartition("/")
    return node_username(own_site if slash else site, node)


def _enrol(
    credentials: Credentials, usernames: list[str], output: Path | None, replace: bool
) -> None:
    if len(usernames) > 1 and not output:
        raise click.UsageError("Several nodes need --output, a folder for their files.")
    with credentials.enrolling(usernames, replace=replace) as logins:
        for login in logins:
            if output:
                path = output / f"{login.username}.env"
                path.parent.mkdir(parents=True, exist_ok=True)
                write_durably(path, environment_lines(login).encode(), PRIVATE)
            else:
                click.echo(environment_lines(login), nl=False)
    enrolled = usernames[0] if len(logins) == 1 else f"{len(logins)} nodes"
    click.echo(f"Enrolled {enrolled}. A password can't be shown again.", err=True)

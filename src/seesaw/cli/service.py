"""The command that serves a model over HTTP."""

import os
import socket
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

import seesaw
from seesaw.cli.display import say
from seesaw.cli.options import OptionalGraph, RunOptions, with_option_groups
from seesaw.cli.serving import Force, Saved, data_for
from seesaw.errors import counted, require_extra

_TOKEN, _LEAST_TOKEN = "SEESAW_TOKEN", 16


@with_option_groups
def serve(
    folder: Saved,
    source: OptionalGraph,
    run: RunOptions,
    host: Annotated[
        str, typer.Option(help=f"Any other than this machine's own needs {_TOKEN}.", metavar="HOST")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="PORT", help="0 takes a free one.")
    ] = 8000,
    journal: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keeps appended rows. By default DIR/appended.sqlite."),
    ] = None,
    force: Force = False,
) -> None:
    """Answer for single rows over HTTP, and take in new ones."""
    uvicorn = require_extra("uvicorn", "serve", "The service")
    require_extra("fastapi", "serve", "The service")
    from seesaw.service.app import is_loopback, make_app
    from seesaw.service.journal import Journal

    token = os.environ.get(_TOKEN)
    if not is_loopback(host) and len(token or "") < _LEAST_TOKEN:
        raise seesaw.SeesawError(
            f"Other machines could reach {host}, so the service needs a token. Set {_TOKEN} to a "
            f"secret of at least {_LEAST_TOKEN} characters."
        )
    if not source.graph:
        raise seesaw.SeesawError("Name the data so far after DIR, as the model reads its history.")
    model = seesaw.load(folder)
    with (
        closing(Journal(journal or folder / "appended.sqlite")) as kept,
        _bound(host, port) as door,
    ):
        with run.progress() as progress:
            data = data_for(model, source, progress)
            live = model.online(data, force=force, threads=run.threads, device=run.device)
            if count := kept.replay(live):
                progress.note(f"Read {counted(count, 'appended row')} again from {kept.path}.")
        del data
        config = uvicorn.Config(make_app(live, kept, token), log_level="warning", access_log=False)
        door.listen(config.backlog)
        address = f"[{host}]" if ":" in host else host
        say(f"Serving on http://{address}:{door.getsockname()[1]}, which /docs describes.")
        uvicorn.Server(config).run([door])


def _bound(host: str, port: int) -> socket.socket:
    """Take the port before the data is read, which may be long."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        door = socket.socket(family, kind, protocol)
        door.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        door.bind(address)
    except OSError as error:
        raise seesaw.SeesawError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port."
        ) from None
    return door

from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import INPUT
from nepcli.errors import import_extra
from nepcli.options import whole
from nepcli.streams import limits


@click.command("serve")
@click.argument("model", type=INPUT)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Listen on this address. Default: 127.0.0.1, which only this machine can reach. "
    "With 0.0.0.0, other machines can connect too.",
)
@click.option(
    "--port",
    type=shared.Parsed(whole(0, 65535)),
    default=8000,
    help="Listen on this port. Default: 8000. With 0, nep finds a free port and prints it.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Answer requests that use this host name, such as the name of a proxy in front of nep. May be repeated.",
)
@click.option(
    "--max-request-size",
    type=shared.Parsed(whole(1, limits.RECORD_BYTES >> 20)),
    default=8,
    help="Refuse a request that is larger than N MiB. Default: 8.",
)
@shared.prediction_options
@shared.jobs
@shared.quiet
def command(model: str, host: str, port: int, allow_host: tuple[str, ...], max_request_size: int, **asked: Any) -> None:
    """Label records with a model, over HTTP.

    POST /predict takes one record, an array of records or JSON Lines. The reply has the same form,
    and the same answers as nep predict gives. GET /health describes the model. When the model file
    is replaced, the server loads the new one without stopping.

    \b
    Example:
      nep train < samples/news.jsonl > model.npz
      nep serve model.npz --port 8000 &
      curl -s --retry 5 --retry-connrefused 127.0.0.1:8000/predict -d '{"text": "सेयर बजार बढ्यो"}'
      kill $!
    """
    for library in ("starlette", "uvicorn"):
        import_extra(library, "serve")
    from nepcli.pipeline.request import Request
    from nepcli.serving.server import serve

    serve(model, Request(**asked), host, port, allow_host, max_request_size << 20)

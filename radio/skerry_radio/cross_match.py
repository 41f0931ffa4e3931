"""A flow that looks up the sources in some fields, and fetches each one's picture and spectrum from a web service."""

import json
import math
from http import HTTPStatus
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from skerry import Context
from skerry.flow import Breaker, Flow, Stream, Supervision, source
from skerry_radio.errors import BadInput
from skerry_radio.survey_service import SurveyService

SURVEYED_FIELDS = 8

WEB = Supervision(
    {BadInput: "stop", OSError: "restart"},
    max_restarts=100,
    within=60,
    backoff=0.01,
    breaker=Breaker(failures=3, pause=0.1),
)


def look_up(ctx: Context, fields: list[int], failures: float, replay: str = "") -> Flow:
    service = SurveyService(SURVEYED_FIELDS, failures)
    opener = build_opener(ProxyHandler({}))
    folder = ctx.outputs["sources"]

    def get(path: str) -> bytes:
        try:
            with opener.open(f"{service.url}/{path}", timeout=10) as response:
                return bytes(response.read())
        except HTTPError as error:
            error.close()
            if error.code == HTTPStatus.NOT_FOUND:
                raise BadInput(f"the survey has no {path}") from None
            raise

    def names(field: int) -> list[str]:
        return list(json.loads(get(f"fields/{field}")))

    def stamp(name: str) -> tuple[str, bytes]:
        return f"{name}.pgm", get(f"sources/{name}/stamp")

    def spectrum(name: str) -> tuple[str, list[list[float]]]:
        return name, json.loads(get(f"sources/{name}/spectrum"))

    def fit(found: tuple[str, list[list[float]]]) -> tuple[str, bytes]:
        name, ((low, low_flux), *_, (high, high_flux)) = found
        index = math.log(high_flux / low_flux) / math.log(high / low)
        return f"{name}.txt", f"spectral index {index:.3f}\n".encode()

    def save(file: tuple[str, bytes]) -> None:
        (folder / file[0]).write_bytes(file[1])

    def pictures(sources: Stream[str]) -> Flow:
        return sources.map(stamp, workers=4, supervision=WEB).sink(save)

    def spectra(sources: Stream[str]) -> Flow:
        return sources.map(spectrum, supervision=WEB).map(fit).sink(save)

    found = source(fields).map(names, supervision=WEB).split()
    return found.broadcast(pictures, spectra).persistent(replay).closing(service)

import json
import re

from skerry_operator.api import openapi
from skerry_operator.api.app import build_app


def test_the_description_has_every_route_and_no_other():
    served = {(route.method.lower(), route.resource.canonical) for route in build_app(None, "token").router.routes()}
    described = {(method, f"/v1{path}") for path, methods in openapi.document()["paths"].items() for method in methods}
    assert described == {route for route in served if route[0] != "head"}


def test_every_reference_leads_to_a_schema():
    document = openapi.document()
    assert (
        set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document)))
        <= document["components"]["schemas"].keys()
    )

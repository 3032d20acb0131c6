"""The JSON API."""

from tenure.web.routing import Endpoint

routes: list[Endpoint] = []

"""The filter in a page's address."""

from api.http.parameters import FilterQuery
from api.http.requests import convert
from api.web.visit import Visit


def filter_of(visit: Visit, *others: str) -> FilterQuery:
    """The query as a filter, less the parameters that the page reads for itself. Its form has room for one label."""
    given = {name: value for name, value in visit.query.items() if name not in others}
    return convert(given | {"label": [given["label"]]} if "label" in given else given, FilterQuery)

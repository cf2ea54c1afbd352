"""Where entities are on the Earth: from a WKT point, a pair of degrees, or two attributes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.features.values import Values
from kgalign.graph import KnowledgeGraph
from kgalign.io.terms import matches

EARTH_KM = 6371.0
_DEGREES = r"[-+]?\d{1,3}(?:\.\d+)?(?:e-?\d+)?"
_PRECISE = r"[-+]?\d{1,3}\.\d{3,}"  # two plain numbers with fewer decimals are more often a size
# WKT puts the longitude first, in GeoSPARQL's default system. GeoRSS and geo: URIs put it last.
_SPELLINGS = (
    rf"(?i)^(?:<[^>]*CRS84> *|srid=4326; *)?point ?z? ?\( *"
    rf"(?P<lon>{_DEGREES}) +(?P<lat>{_DEGREES})",
    rf"(?i)^<[^>]*EPSG/0/4326> *point ?\( *(?P<lat>{_DEGREES}) +(?P<lon>{_DEGREES})",
    rf"^geo:(?P<lat>{_DEGREES}),(?P<lon>{_DEGREES})",
    rf"^[(@]?(?P<lat>{_PRECISE})(?: *[,;/] *| +)(?P<lon>{_PRECISE})\)?$",
)
_LATITUDE = r"(?i:(^|[^a-z])lat(itude)?(_?d(eg|d)\w*)?>?$)|[a-z]Lat(itude)?$"
_LONGITUDE = r"(?i:(^|[^a-z])(lng|lon|long|longitude)(_?d(eg|d)\w*)?>?$)|[a-z]L(ng|on|ongitude)$"


def spelt_positions(texts: pa.StringArray) -> NDArray[np.float64]:
    """[texts, 2]: the latitude and longitude that each text spells, or NaN."""
    degrees = np.full((len(texts), 2), np.nan)
    likely = np.flatnonzero(matches(texts, r"(?i)point ?z? ?\(|^geo:|\d\.\d{3,} *[ ,;/] *[-+]?\d"))
    for pattern in _SPELLINGS if len(likely) else ():
        rows = likely[matches(texts.take(likely), pattern)]
        parts = pc.extract_regex(texts.take(rows), pattern)
        for column, name in enumerate(("lat", "lon")):
            digits = pc.utf8_ltrim(parts.field(name), "+")
            degrees[rows, column] = digits.cast(pa.float64()).to_numpy()
    return degrees


def entity_positions(graph: KnowledgeGraph, values: Values) -> NDArray[np.float64]:
    """[entities, 3]: each entity's place as a unit vector, or NaN. `values` are the graph's."""
    degrees = np.full((graph.num_entities, 2), np.nan)
    for column, pattern in enumerate((_LATITUDE, _LONGITUDE)):
        rows = matches(graph.attributes, pattern)[values.attribute] & np.isfinite(values.number)
        degrees[values.entity[rows], column] = values.number[rows]
    spelt = spelt_positions(graph.literals["value"].combine_chunks().fill_null(""))
    found = np.isfinite(spelt[:, 0])
    degrees[graph.literals["entity"].to_numpy()[found]] = spelt[found]
    # Exports write (0, 0) for no position, and nothing stands there.
    degrees[~(np.abs(degrees) <= (90, 360)).all(axis=1) | (degrees == 0).all(axis=1)] = np.nan
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])

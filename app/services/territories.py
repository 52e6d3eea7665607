"""Creating and finding territories."""

from babel import Locale

from app.core.clock import list_timezones
from app.core.errors import AppError
from app.core.names import find_by_name, is_same_name
from app.db import territories
from app.db.tables import Territory
from app.i18n import LazyText
from app.services.context import AppContext
from app.services.schemas import TerritoryRead
from app.timeseries.calendar import list_subdivisions

MAX_NAME_LENGTH = 100
NON_COUNTRY_CODES = frozenset({"EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"})
"""CLDR codes of groupings and placeholders."""


def list_countries(language: str = "en") -> dict[str, str]:
    """Return the names of countries and regions in `language`, by ISO 3166 code."""
    return {
        code: name
        for code, name in Locale(language).territories.items()
        if code.isalpha() and code not in NON_COUNTRY_CODES
    }


def _validate_name(context: AppContext, name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        text = LazyText(
            "Give the territory a name of up to {limit} characters.", limit=MAX_NAME_LENGTH
        )
        raise AppError("bad_name", text)
    for territory in territories.list_territories(context.db):
        if is_same_name(territory.name, name):
            text = LazyText(
                "There is already a territory “{name}”. Choose another name.", name=name
            )
            raise AppError("territory_exists", text)
    return name


def _validate_timezone(timezone: str) -> str:
    for zone in list_timezones():
        if is_same_name(zone, timezone):
            return zone
    text = LazyText("“{zone}” is not a time zone. Use one such as Asia/Shanghai.", zone=timezone)
    raise AppError("bad_timezone", text)


def _validate_country(country: str) -> str:
    code = country.strip().upper()
    if code not in list_countries():
        text = LazyText("“{code}” is not a country or region. Use a code such as CN.", code=code)
        raise AppError("bad_country", text)
    return code


def _validate_subdivision(country: str, subdivision: str) -> str:
    code = subdivision.strip().upper()
    subdivisions = list_subdivisions(country)
    for candidate in subdivisions:
        if candidate.upper() == code:
            return candidate
    text = LazyText(
        "“{code}” is not a subdivision of {country}. Use one of: {codes}.",
        code=code,
        country=country,
        codes=", ".join(subdivisions) or "–",
    )
    raise AppError("bad_subdivision", text)


def create_territory(
    context: AppContext, name: str, timezone: str, country: str, subdivision: str | None = None
) -> Territory:
    """Validate and store a territory. `country` and `subdivision` select its holiday calendar."""
    territory = Territory(
        name=_validate_name(context, name),
        timezone=_validate_timezone(timezone),
        country=_validate_country(country),
    )
    territory.subdivision = (
        _validate_subdivision(territory.country, subdivision) if subdivision else None
    )
    return territories.add_territory(context.db, territory)


def find_territory(context: AppContext, name: str) -> Territory:
    """Return the territory with this name in the current scope, or raise NotFoundError."""
    return find_by_name(
        territories.list_territories(context.db), name, "unknown_territory", LazyText("territory")
    )


def describe_territory(territory: Territory) -> TerritoryRead:
    return TerritoryRead.model_validate(territory, from_attributes=True)


def describe_territories(context: AppContext) -> list[TerritoryRead]:
    """Return the territories in the current scope, in order of creation."""
    return list(map(describe_territory, territories.list_territories(context.db)))

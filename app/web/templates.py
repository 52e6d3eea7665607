"""Rendering of plain HTML pages from Jinja templates, with autoescaping."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.i18n import get_language


def get_html_language() -> str:
    """Return the current language as a BCP 47 tag, for the `lang` attribute."""
    language = get_language()
    return "zh-Hans" if language == "zh" else language


@cache
def _get_environment() -> Environment:
    loader = PackageLoader("app.static", "templates")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def render_template(template_name: str, **variables: object) -> str:
    """Render a file in static/templates with `variables` and the current `language`."""
    template = _get_environment().get_template(template_name)
    return template.render(language=get_html_language(), **variables)

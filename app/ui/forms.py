"""Forms. static/web/forms.js submits them on Enter, and reports a failed request."""

import re
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import dash_mantine_components as dmc
from dash import Output, set_props

from app.ui.components import Store
from app.ui.navigation import Component

FORM_KEY_PREFIX = "form-key-"
"""static/web/merge.js keeps a store with such a value when it refreshes the page."""
ATOMIC_FORM_PROPS: dict[str, Any] = {"data-atomic": ""}
"""For an element whose fields depend on each other: once one is edited, a refresh changes none."""
TEXT_INPUT_TYPES = (
    dmc.Autocomplete,
    dmc.NumberInput,
    dmc.PasswordInput,
    dmc.Textarea,
    dmc.TextInput,
)


def debounce_inputs(controls: Sequence[Component]) -> list[Component]:
    """Make the text inputs in `controls` pass their values to Dash on Enter and on blur.

    Both events precede the click that submits the form. By default an input passes its value from
    a timer, which a busy browser runs after that click, so that the previous value is submitted.
    """
    for control in controls:
        if isinstance(control, TEXT_INPUT_TYPES):
            control.debounce = True
    return list(controls)


def build_form(controls: Sequence[Component], **props: object) -> Component:
    """Build a row of `controls`, whose last button submits the form."""
    form: Component = dmc.Group(debounce_inputs(controls), className="form", align="end", **props)
    return form


def _create_key() -> str:
    return FORM_KEY_PREFIX + uuid4().hex


def build_key_store(store_id: str) -> Component:
    """Build the store of a form's idempotency key, for `app.db.idempotency.claim_key`."""
    return Store(id=store_id, data=_create_key())


def renew_key(store_id: str) -> None:
    """Give a form that stays on the page a new key. Call this inside a callback."""
    set_props(store_id, {"data": _create_key()})


def renew_serialized_keys(document: str) -> str:
    """Replace the keys in the JSON of a page, so that users who share a render share no key."""
    return re.sub(f"{FORM_KEY_PREFIX}[0-9a-f]{{32}}", lambda _match: _create_key(), document)


def disable_while_running(button_id: str) -> list[tuple[Output, bool, bool]]:
    """Return a callback's `running` argument. Dash discards the response to a repeated click."""
    return [(Output(button_id, "disabled"), True, False)]

"""Routes for a restoration forecast's areas, curves and explanations."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path

from app.accounts.roles import require_viewer
from app.core.parameters import AreaLevel
from app.modeling.diagnostics import to_records
from app.tasks.restoration.dataset import DEFAULT_LEAD, parse_lead
from app.tasks.restoration.schemas import AreaCurveRead, AreaExplanation, AreaRow
from app.tasks.restoration.service import (
    RestorationView,
    explain_restoration,
    get_restoration_view,
)
from app.tasks.storms.areas import TOTAL_NAME, get_default_level
from app.web.dependencies import ContextDependency

router = APIRouter(prefix="/restoration")


def load_view(
    context: ContextDependency, run_id: Annotated[int, Path(alias="run")]
) -> RestorationView:
    return get_restoration_view(context, run_id)


ViewDependency = Annotated[RestorationView, Depends(load_view)]


def _resolve_level(view: RestorationView, level: AreaLevel | None, area: str | None) -> AreaLevel:
    return level or ("total" if area == TOTAL_NAME else get_default_level(view.repository.segments))


@router.get("/runs/{run}/areas")
@require_viewer
def list_areas(view: ViewDependency, level: AreaLevel | None = None) -> list[AreaRow]:
    """Get each area's latest count, peak and restoration times."""
    table = view.get_area_table(_resolve_level(view, level, None))
    return [AreaRow.model_validate(record) for record in to_records(table)]


@router.get("/runs/{run}/curve")
@require_viewer
def get_curve(
    view: ViewDependency,
    level: AreaLevel | None = None,
    area: str = TOTAL_NAME,
    lead: str = DEFAULT_LEAD,
) -> AreaCurveRead:
    """Get one area's counts so far, and its forecast by hour."""
    level = _resolve_level(view, level, area)
    counts = view.read_area_counts(level, area).rename("customers_out").rename_axis("time")
    curve = view.build_area_curve(level, area, parse_lead(lead))
    return AreaCurveRead.model_validate(
        {
            "area": area,
            "counts": to_records(counts.dropna().reset_index()),
            "forecast": to_records(curve),
        }
    )


@router.get("/runs/{run}/reasons")
@require_viewer
def explain_area(
    context: ContextDependency,
    view: ViewDependency,
    level: AreaLevel | None = None,
    area: str = TOTAL_NAME,
) -> AreaExplanation:
    """Get the SHAP values of the hours until 90% of one area is restored."""
    return explain_restoration(context, view, _resolve_level(view, level, area), area)

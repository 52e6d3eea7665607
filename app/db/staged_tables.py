"""The ORM class of the files on the Setup page."""

from datetime import datetime

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from app.core.clock import get_current_time
from app.core.types import JsonObject
from app.db.tables import Base, TerritoryScopedMixin


class StagedFile(TerritoryScopedMixin, Base):
    """An upload with the settings of its import. It expires with the upload."""

    __tablename__ = "staged_files"

    upload_id: Mapped[str] = mapped_column(primary_key=True)
    file_name: Mapped[str]
    part_names: Mapped[list[str]] = mapped_column(JSON)
    """The names of the user's files. Unless it is `file_name`, the upload is a ZIP of them."""
    bundle_key: Mapped[str]
    """A later file with the same key is another part, or replaces the part with its name."""
    file_type: Mapped[str | None]
    """None until the user selects it, if it could not be detected."""
    is_grid: Mapped[bool]
    """Whether the file is GRIB2 or NetCDF."""
    options: Mapped[JsonObject]
    """A serialized `ImportOptions`."""
    failure: Mapped[JsonObject | None]
    """A serialized `ImportFailure`, of the last attempt with these settings."""
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)

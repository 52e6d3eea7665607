"""Configuration from the GALEGRID_* environment variables."""

from datetime import time
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.core.errors import AppError
from app.i18n import LazyText

DATABASE_FILE_NAME = "galegrid.sqlite"
MAX_BACKUP_INTERVAL_HOURS = 24 * 366


def build_sqlite_url(path: Path) -> str:
    """Return the URL of the database file `path`, escaping what SQLAlchemy would interpret."""
    return "sqlite:///" + str(path.absolute()).replace("%", "%25").replace("?", "%3F")


class Settings(BaseSettings):
    """Each field name, in upper case, is a documented environment variable."""

    model_config = SettingsConfigDict(env_prefix="GALEGRID_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("galegrid", appauthor=False))
    database_url: str = Field(
        default_factory=lambda values: build_sqlite_url(values["home"] / DATABASE_FILE_NAME)
    )
    model_dir: Path = Field(default_factory=lambda values: values["home"] / "models")
    url: str = ""
    """The public URL, if users connect through a reverse proxy or by another host name."""
    backup_dir: Path | None = None
    """The directory of scheduled backups. None turns them off."""
    backup_interval_hours: int = Field(default=24, ge=1, le=MAX_BACKUP_INTERVAL_HOURS)
    backup_time: time = time(2)
    """A time of day at which a backup starts. Without an offset, it is the worker's local time."""
    backup_count: int = Field(default=7, ge=1)
    """The number of scheduled backups that are kept."""
    basemap: Path | None = None
    """An MBTiles file of raster tiles, which the maps show under the cells."""
    automatic_forecasts: bool = True
    """Whether this worker submits a forecast when new data arrives."""

    def create_demo_settings(self, model_dir: Path | None = None) -> Settings:
        """Return settings under `home/demo/`, ignoring the configured database and models."""
        home = self.home.absolute() / "demo"
        return Settings(
            home=home,
            url="",
            backup_dir=None,
            database_url=build_sqlite_url(home / DATABASE_FILE_NAME),
            model_dir=model_dir or home / "models",
        )

    def to_environment(self) -> dict[str, str]:
        """Return the environment variables that give a child process these settings."""
        return {
            f"GALEGRID_{name.upper()}": "" if value is None else str(value) for name, value in self
        }


def load_settings() -> Settings:
    """Read the environment, and raise an AppError that names the first invalid variable."""
    try:
        return Settings()
    except ValidationError as error:
        detail = error.errors()[0]
        variable = f"GALEGRID_{str(detail['loc'][0]).upper()}"
        text = LazyText(
            "{variable} is not valid: {reason}.", variable=variable, reason=detail["msg"]
        )
        raise AppError("bad_setting", text) from error

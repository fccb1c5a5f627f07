"""The app that `monailabel start_server --app monailabel_app` loads."""

from clearcone.server.app import ClearConeApp

__all__ = ["ClearConeApp"]
